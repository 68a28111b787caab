package issuer

import (
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

// immediately is the time of an event that is due at once.
var immediately time.Time

// nextEvent returns the next event that a token causes by itself, and when that is due. It returns nil if the token has
// closed, or waits for its rail.
//
// Closing frees the rest of the token's hold, so it must wait until the rail can charge nothing but the recorded uses:
// the token's instrument has been cancelled, and every use whose amount can still grow has ended or passed its
// settlement deadline.
func (s *state) nextEvent(t *token) (events.Data, time.Time) {
	if !t.Revoked && s.isRevoked(t) {
		return &events.TokenRevoked{TokenRef: t.TokenRef}, immediately
	}

	var growing []rail.Use
	if t.ChargesVary {
		growing = t.lapsingUses()
	}
	usedUp := len(growing) == 0 && (t.Taken() >= t.TokenBalance.MaxUses || t.Used >= t.Ceiling)
	end := t.NotAfter
	if t.Revoked || t.Closed || usedUp || t.Instrument == rail.InstrumentCancelled {
		end = immediately
	}

	if t.Instrument == rail.InstrumentActive {
		return s.Rail(t.Rail).Retire(&t.Token), end
	}
	if t.Closed || t.Instrument == rail.InstrumentRetired {
		return nil, time.Time{}
	}
	for _, use := range growing {
		if use.Event.SettleBy.After(end) {
			end = use.Event.SettleBy
		}
	}
	return &events.TokenClosed{TokenRef: t.TokenRef}, end
}

// lapsingUses returns the uses that the rail may still charge, or charge more of. It leaves out increments.
func (t *token) lapsingUses() []rail.Use {
	if !t.UsesLapse {
		return nil
	}
	var lapsing []rail.Use
	for _, use := range t.Accepted {
		mayBeCharged := !use.IsCharged() || (t.ChargesVary && !use.Ended)
		if mayBeCharged && !use.Voided && !use.Event.Adds {
			lapsing = append(lapsing, use)
		}
	}
	return lapsing
}

// reschedule updates a token's timer and the indexes that hold it. It must follow every change to a token, its task or
// its keys that can alter nextEvent.
func (s *state) reschedule(t *token) {
	s.timers.Remove(t.timer)
	t.timer = nil
	if next, at := s.nextEvent(t); next != nil {
		t.timer = s.timers.Add(t, at)
	}
	s.unspent.update(t)

	if len(t.lapsingUses()) > 0 {
		s.lapsing[t.Nonce] = t
		return
	}
	delete(s.lapsing, t.Nonce)
	if t.Closed && !t.Unsent {
		t.Call = nil // a freeze has nothing left to stop, so this saves memory
	}
}
