package catalog

import (
	"time"

	"github.com/remit-gateway/remit/events"
)

// suspendKeys folds a recovery of the log. If commits were lost, any of them may have revoked a key, so every key but
// the root key is suspended until an operator confirms it.
func (c *Catalog) suspendKeys(recovered *events.LogRecovered, now time.Time) {
	c.Version = recovered.Version
	if recovered.LogIsWhole {
		return
	}
	c.LossVersion = recovered.Version
	c.lostAt = now
	for at, key := range c.keys {
		suspended := *key
		suspended.Suspended = !key.Root
		c.keys[at] = &suspended
	}
}

func (c *Catalog) confirmKey(confirmed *events.KeyConfirmed) {
	c.Version = confirmed.Version
	if at, known := c.byID[confirmed.KeyID]; known {
		active := *c.keys[at]
		active.Suspended = false
		c.keys[at] = &active
	}
}

// PrecedesLoss reports whether a call was judged before the log last lost commits. Whatever the call was granted may
// have been used or ended in the lost commits.
func (s Snapshot) PrecedesLoss(call *events.Call) bool { return call.RegistryVersion < s.LossVersion }
