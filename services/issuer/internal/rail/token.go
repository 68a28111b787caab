package rail

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/payment"
)

// Token is the part of a spend token that rails can see. A rail may change it only in [Rail.Apply], and only where a
// field says so.
type Token struct {
	*events.TokenIssued
	payment.TokenBalance

	// Sequence is the token's place in the order of issue, from 1.
	Sequence uint64
	// Call is the purchase that the token was issued for, which freezes are matched against. It becomes nil once a
	// freeze has nothing left to stop.
	Call *events.Call
	// Accepted holds the accepted uses, oldest first.
	Accepted []Use
	// Reported is true once a rail has reported a record that names the token.
	Reported bool
	// Returns counts the records of the type return that have not been withdrawn.
	Returns int32
	// MovedBack is how far corrections of the clock have moved NotAfter before the time that was signed.
	MovedBack time.Duration

	// Instrument is set by the token's rail.
	Instrument Instrument
	// Unsent is set by the token's rail while Remit itself has yet to send an accepted use, as with a transfer that is
	// in no file. The issuer keeps Call for that long, so that a freeze can still stop the payment.
	Unsent bool
}

// Instrument is the status of something that a rail has created for a token outside Remit, and that can be charged
// until it is cancelled: a virtual card, for example. The token does not close, and so keeps its hold, until then.
type Instrument uint8

const (
	NoInstrument Instrument = iota
	InstrumentActive
	// InstrumentRetired means that Remit accepts no more uses, and that the rail has yet to confirm the cancellation.
	InstrumentRetired
	InstrumentCancelled
)

// Use is an accepted attempt. An increment of an earlier use is a Use of its own, with the same ID.
type Use struct {
	ID          string
	AmountMinor int64
	// Event is the event that recorded the use. It is nil on a rail with [Traits.DiscardsUseEvents].
	Event     *events.TokenUsed
	Increment int32

	// Ended is true once the rail is done with the use, and Voided if it ended without any charge.
	Ended, Voided bool
	// Reported is true once the rail has reported a charge that names the use.
	Reported bool
	// ChargeIDs has the settlement id of each charge that reconciliation has booked for the use, and has not withdrawn.
	ChargeIDs []string
}

// IsCharged reports whether a charge of the use stands.
func (u *Use) IsCharged() bool { return len(u.ChargeIDs) > 0 }

// FindUse returns the first use with an id, or nil.
func (t *Token) FindUse(id string) *Use {
	at := slices.IndexFunc(t.Accepted, func(use Use) bool { return use.ID == id })
	if at < 0 {
		return nil
	}
	return &t.Accepted[at]
}

// IsOpenCheck reports whether a use may be only a merchant's check of a card: it is small, and has not been raised,
// charged or ended.
func (t *Token) IsOpenCheck(id string) bool {
	use := t.FindUse(id)
	if use == nil || use.Event == nil || !use.Event.MayBeCheck || use.Ended || use.Reported || use.IsCharged() {
		return false
	}
	return !slices.ContainsFunc(t.Accepted, func(other Use) bool { return other.ID == id && other.Event.Adds })
}

// EndUse returns the event which says that the rail is done with a use. If void is true, the use will never be
// charged, and its amount is freed together with that of its increments. EndUse returns nothing if the use is unknown
// or has already ended.
func (t *Token) EndUse(id string, void bool) []events.Data {
	if use := t.FindUse(id); use == nil || use.Ended {
		return nil
	}
	ended := &events.UseEnded{TokenRef: t.TokenRef, UseID: id}
	for _, use := range t.Accepted {
		if use.ID == id && void {
			ended.VoidedMinor += use.AmountMinor
		}
	}
	return []events.Data{ended}
}

// ClearUnsent notes that the token's unsent use has been sent or cancelled.
func (t *Token) ClearUnsent() {
	t.Unsent = false
	if t.Closed {
		t.Call = nil
	}
}
