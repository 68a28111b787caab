package catalog

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
)

// MaxSignOuts bounds the ended sessions that are remembered for a key. They are forgotten by count and not by time,
// so that no step of a clock brings one back.
const MaxSignOuts = 1000

type signOut struct {
	sessionID string
	at        time.Time
}

func (c *Catalog) foldSignOut(ended *events.KeySignedOut, now time.Time) {
	at, known := c.byID[ended.By.KeyID]
	if !known {
		return
	}
	key := *c.keys[at]
	kept := key.signOuts[max(len(key.signOuts)+1-MaxSignOuts, 0):]
	key.signOuts = slices.Concat(kept, []signOut{{ended.SessionID, now}})
	c.keys[at] = &key
}

// HasSignedOut reports whether one of the key's sessions has been ended.
func (k *Key) HasSignedOut(sessionID string) bool {
	return slices.ContainsFunc(k.signOuts, func(ended signOut) bool { return ended.sessionID == sessionID })
}

// HasEnded reports whether a key's session has signed out, or began before the log last lost commits, which may have held its sign-out.
// A session's id holds the time at which it began.
func (c *Catalog) HasEnded(key *Key, sessionID string) bool {
	return key.HasSignedOut(sessionID) || (!c.lostAt.IsZero() && ident.TimeOf(sessionID).Before(c.lostAt))
}

// HasRoomToSignOut is false if one more sign-out would push out that of a session which may not have expired yet.
// It allows for a console whose clock is as much as a session's lifetime off.
func (k *Key) HasRoomToSignOut(now time.Time) bool {
	return len(k.signOuts) < MaxSignOuts || now.Sub(k.signOuts[0].at) > 2*api.SessionLifetime
}
