package catalog

import (
	"time"

	"github.com/remit-gateway/remit/events"
)

// suspendKeys folds a recovery of the log. If commits were lost, any of them may have revoked a key, so every key but
// the root key is suspended until an operator confirms it. An identity's key expires instead: it is renewed only for
// a token that was issued since, which is all that a lost revocation would have demanded.
func (c *Catalog) suspendKeys(recovered *events.LogRecovered, now time.Time) {
	c.Version = recovered.Version
	if recovered.LogIsWhole {
		return
	}
	c.LossVersion = recovered.Version
	c.lostAt = now
	for _, key := range c.keys {
		if key.IsRenewable() {
			c.cutShort(key, now)
		} else {
			c.update(key.KeyID, func(suspended *Key) { suspended.Suspended = !key.Root })
		}
	}
}

func (c *Catalog) confirmKey(confirmed *events.KeyConfirmed) {
	c.Version = confirmed.Version
	c.update(confirmed.KeyID, func(key *Key) { key.Suspended = false })
}

// LostAt returns when the log was last recovered after losing commits, or the zero time.
func (c *Catalog) LostAt() time.Time { return c.lostAt }

// PrecedesLoss reports whether a call was judged before the log last lost commits. Whatever the call was granted may
// have been used or ended in the lost commits.
func (s Snapshot) PrecedesLoss(call *events.Call) bool { return call.RegistryVersion < s.LossVersion }
