// Package x402 is the rail that pays HTTP 402 challenges from Remit's wallet. It speaks version 2 of the x402 protocol,
// in the scheme "exact" with USDC: Remit signs an EIP-3009 transfer, the merchant submits it, and Remit reads from the
// chain what has left the wallet.
//
// The state and the rules do no I/O: x402.go folds the rail's events, pay.go turns a challenge into an attempt, and
// void.go frees the signatures that were never used. handlers.go answers the command, and chain_worker.go reads the
// chain.
//
// The protocol is in challenge.go, offer.go and members.go (the headers), wallet.go (signatures), evm.go (encoding),
// chain.go (JSON-RPC) and block_range.go (how many blocks to ask for).
package x402

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

// useID is the id of a token's one use on this rail.
const useID = string(api.RailX402)

// clockLag is how far the time of a chain's newest block may be behind. The contract compares a transfer's window with
// that time, so a window that began now would not be valid yet.
const clockLag = 15 * time.Second

// Rail implements rail.Rail.
type Rail struct {
	rail.Base
	// hasSigned is true from the first signature on. Until then the chain is not read.
	hasSigned bool
	// cursors holds, for each wallet and network, the last final block whose payments have all been reported.
	cursors map[events.Account]rail.Cursor
}

func stateOf(view rail.View) *Rail { return view.Rail(api.RailX402).(*Rail) }

func (*Rail) Traits() rail.Traits {
	return rail.Traits{Name: api.RailX402, SingleUse: true, UsesLapse: true, ClockLag: clockLag}
}

func (*Rail) Serve(host *rail.Host) rail.Endpoints {
	watcher := &chainWatcher{host: host}
	return rail.Endpoints{
		Routes:  []bus.Route{commands.PayX402.Handle(NewHandler(host).Pay), commands.QuoteX402.Handle(NewHandler(host).Quote)},
		Workers: []func(context.Context) error{watcher.run},
	}
}

func (r *Rail) Init() { r.cursors = map[events.Account]rail.Cursor{} }

func (r *Rail) Apply(event events.Event, _ rail.View) {
	switch data := event.Data.(type) {
	case *events.TokenUsed:
		r.hasSigned = true
	case *events.RailPolled:
		if data.Rail == api.RailX402 {
			r.cursors[data.Account] = rail.Cursor{Position: data.Cursor, RecordedAt: event.Time}
		}
	}
}
