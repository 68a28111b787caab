// Package rail is the contract between the issuer and the ways in which money can move. Package issuer implements
// [View] and [Runner], and each of the packages direct, card, bank and x402 implements [Rail].
//
// A rail translates, and decides nothing. It turns a request in its own protocol into an [Attempt], passes that to
// [Host.Decide], and turns the [Outcome] into its own kind of answer. Only once Decide has returned may it show or sign
// anything that lets money move. It reports the charges that it learns of through [View.Report].
//
// The tests in the issuer's contract_test.go check these promises on every registered rail.
package rail

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/transport/bus"
)

// Rail is one way for money to move.
//
// A Rail value is also the rail's part of the issuer's state. It is rebuilt from the log and stored in snapshots, so it
// may hold only plain data that Apply has folded, and it refers to tokens by their nonces. Connections and everything
// else that does I/O belong to the handlers and workers that Serve returns.
//
// All methods but Serve run under the state's lock, and must do no I/O and read no clock. A rail embeds [Base] for the
// methods that it does not need.
type Rail interface {
	// Traits returns the rail's name, and how the issuer's rules treat its tokens. The result is constant.
	Traits() Traits

	// Init prepares a zero value as the state of an empty log. It must leave every map empty, because a snapshot's
	// fingerprint covers that state, and the entries of a map have no fixed order.
	Init()

	// Apply folds one of the issuer's events, after the issuer has folded it. The rail gets the events about its own
	// tokens, as long as the issuer remembers those, and every event that is not about one token.
	Apply(event events.Event, view View)

	// Forget drops what the rail holds about one of its tokens, whose task has been forgotten.
	Forget(nonce string)

	// Retire returns the event that starts the cancellation of a token's [Instrument]. The issuer records it when the
	// token ends, if the instrument is active.
	Retire(token *Token) events.Data

	// PendingTransfers lists the uses by any of these keys that Remit has accepted and has not sent yet. An operator is
	// shown them before revoking the keys, because a revocation does not undo them.
	PendingTransfers(view View, keyIDs map[string]bool) []api.Transfer

	// Serve returns the rail's command handlers and background workers. They outlive any one build of the state, so
	// they must not keep the receiver, and get the current state from [View.Rail].
	Serve(host *Host) Endpoints
}

// Traits says how a rail differs from the simplest one, in everything that the issuer's rules need to know.
type Traits struct {
	Name api.Rail

	// SingleUse limits every token to one use. Set it if the rail uses the token's nonce as the payment's reference.
	SingleUse bool
	// UsesLapse is true if an accepted use can still come to nothing. Its amount is then held until it is charged.
	UsesLapse bool
	// ChargesVary is true if a use can be increased, charged in parts, or charged for more than was accepted.
	ChargesVary bool
	// HasUseIDs is true if the caller gives each attempt an id. The same id is then always a retry: it gets the first
	// outcome, even a refusal, and is a conflict if its content differs.
	HasUseIDs bool
	// ChargeMayComeFirst is true if a merchant may charge before it redeems, so that a use can follow its own charge.
	ChargeMayComeFirst bool
	// DiscardsUseEvents saves memory on a rail that needs only the id and the amount of each use. See [Use.Event].
	DiscardsUseEvents bool

	// ClockLag is how far the rail's clock may be behind Remit's. A token's window starts earlier by this much, up to a
	// tenth of the window's length.
	ClockLag time.Duration
}

// Endpoints is what a rail runs in the active instance of the issuer.
type Endpoints struct {
	Routes []bus.Route
	// Workers run until their context ends, and are started again each time that the instance becomes active.
	Workers []func(context.Context) error
}

// Base implements the optional methods of [Rail] for a rail that has no state, no instruments and nothing pending.
type Base struct{}

func (Base) Init()                                                 {}
func (Base) Apply(events.Event, View)                              {}
func (Base) Forget(string)                                         {}
func (Base) Retire(*Token) events.Data                             { return nil }
func (Base) PendingTransfers(View, map[string]bool) []api.Transfer { return nil }
