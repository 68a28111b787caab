package catalog

import (
	"time"

	"github.com/remit-gateway/remit/events"
)

// suspendKeys is for a log that has lost commits, any of which may have revoked a key.
func (c *Catalog) suspendKeys(recovered *events.LogRecovered, now time.Time) {
	c.Version = recovered.Version
	if recovered.LogIsWhole {
		return
	}
	c.LossVersion, c.lostAt = recovered.Version, now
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

// PrecedesLoss reports whether a call was judged before the log last lost commits. Those may have used or ended what it was given.
func (s Snapshot) PrecedesLoss(call *events.Call) bool { return call.RegistryVersion < s.LossVersion }
