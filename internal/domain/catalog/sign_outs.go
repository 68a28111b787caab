package catalog

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
)

// MaxSignOuts limits the ended sessions that are remembered for one key. They are forgotten by count and not by age, so
// that no jump of a clock can bring a session back.
//
//remit:limit Reports and the console | count | Sign-outs from the console by one key in a day
const MaxSignOuts = 1000

type signOut struct {
	sessionID string
	at        time.Time
}

func (c *Catalog) foldSignOut(ended *events.KeySignedOut, now time.Time) {
	c.update(ended.By.KeyID, func(key *Key) {
		kept := key.signOuts[max(len(key.signOuts)+1-MaxSignOuts, 0):]
		key.signOuts = slices.Concat(kept, []signOut{{ended.SessionID, now}})
	})
}

// HasSignedOut reports whether the key's console session with this id has signed out.
func (k *Key) HasSignedOut(sessionID string) bool {
	return slices.ContainsFunc(k.signOuts, func(ended signOut) bool { return ended.sessionID == sessionID })
}

// SessionHasEnded reports whether a key's session has signed out, or must be assumed to have. That is assumed of a session
// which began before the log last lost commits, since those may have held its sign-out. A session's id encodes when it
// began.
func (c *Catalog) SessionHasEnded(key *Key, sessionID string) bool {
	return key.HasSignedOut(sessionID) || (!c.lostAt.IsZero() && ident.TimeOf(sessionID).Before(c.lostAt))
}

// HasRoomToSignOut reports whether one more sign-out can be remembered without forgetting that of a session which may
// still be valid. It waits for two session lifetimes, to allow for a console whose clock is off by as much as one.
func (k *Key) HasRoomToSignOut(now time.Time) bool {
	return len(k.signOuts) < MaxSignOuts || now.Sub(k.signOuts[0].at) > 2*api.SessionLifetime
}
