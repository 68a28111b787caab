package x402

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/outbound"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

const (
	// idlePolls is how many poll intervals pass between two reads of the chain while no payment is awaited.
	idlePolls = 12
	// notScanned is the value of chainWatcher.scanned while it is not known where to start.
	notScanned = -1
)

// chainWatcher reads from the chain what has left the wallet. It reports payments from the newest blocks, although
// those can still be replaced, and frees unused signatures only by final blocks. Both err on the side of spending less.
//
// Only the goroutine of run uses it.
type chainWatcher struct {
	host *rail.Host
	// payer is the wallet and the network that are being watched.
	payer events.Account
	// scanned is the last block that is final and whose payments have been reported.
	scanned int64
	// seen is the last block, final or not, whose payments have been reported.
	seen   int64
	blocks blockRange
	// skipped counts the polls since the chain was last read.
	skipped int
}

func (w *chainWatcher) run(ctx context.Context) error {
	return rail.Poll(ctx, api.RailX402, w.host.ChainPoll, w.poll)
}

// poll reads the chain if that is due. Nothing is read before the wallet's first use.
func (w *chainWatcher) poll(ctx context.Context) error {
	hasSigned, err := rail.Peek(w.host, func(view rail.View) bool { return stateOf(view).hasSigned })
	if err != nil || !hasSigned {
		return err
	}
	wallet, config, err := currentWallet(ctx, w.host)
	if err != nil || wallet == nil {
		return err
	}

	var awaitedSince time.Time // zero if no payment is awaited
	err = w.host.Peek(func(view rail.View, _ time.Time) error {
		w.watch(view, events.Account{ID: wallet.Address, Name: config.Network})
		if awaited := awaitedTokens(view, w.payer); len(awaited) > 0 {
			awaitedSince = awaited[0].NotBefore
		}
		return nil
	})
	if err != nil {
		return err
	}
	w.skipped++
	if awaitedSince.IsZero() && (w.scanned == notScanned || w.skipped < idlePolls) {
		return nil
	}

	node, err := outbound.Resolve(policy.SharedAddress(config.RPCURL), w.host.Getenv)
	if err != nil {
		return err
	}
	chain := Chain{Node: node, Asset: Asset(policy.X402Networks[config.Network])}
	if err := w.scan(ctx, chain, awaitedSince); err != nil {
		return err
	}
	w.skipped = 0
	return nil
}

// watch switches to a payer, if that is a new one, and resumes from its recorded cursor.
func (w *chainWatcher) watch(view rail.View, payer events.Account) {
	if payer == w.payer {
		return
	}
	w.payer = payer
	w.scanned = notScanned
	w.seen = 0
	if cursor := stateOf(view).cursors[payer]; cursor.IsSet() {
		w.scanned = cursor.Position
	}
}

// scan reports the payments in all blocks after w.scanned, and then voids the signatures that have expired unused. A
// payer's first scan starts shortly before awaitedSince.
func (w *chainWatcher) scan(ctx context.Context, chain Chain, awaitedSince time.Time) error {
	if err := chain.CheckNetwork(ctx); err != nil {
		return err
	}
	final, err := chain.Finalized(ctx)
	if err != nil {
		return err
	}
	latest, err := chain.Latest(ctx)
	if err != nil {
		return err
	}
	if w.scanned == notScanned {
		start, err := chain.BlockBefore(ctx, awaitedSince, latest)
		if err != nil {
			return err
		}
		w.scanned = min(start.Number, final.Number)
	}

	if err := w.read(ctx, chain, w.scanned+1, min(final.Number, latest.Number), &w.scanned); err != nil {
		return err
	}
	// Every block is read once it is final. So of the others, only as many are read again as fit in one request.
	first := max(w.scanned+1, min(w.seen+1, latest.Number-w.blocks.length()+1))
	if err := w.read(ctx, chain, first, latest.Number, &w.seen); err != nil {
		return err
	}
	if w.scanned < final.Number { // the node's latest block was behind its final one, so some final blocks are unread
		return nil
	}
	return w.host.Record(ctx, func(view rail.View, now time.Time) []events.Data {
		progress := &events.RailPolled{Rail: api.RailX402, Account: w.payer, Cursor: w.scanned}
		return append(VoidUnused(view, w.payer, final.Time), stateOf(view).cursors[w.payer].Advance(progress, now)...)
	})
}

// read reports the payments in some blocks, and keeps progress at the last block that it is done with.
func (w *chainWatcher) read(ctx context.Context, chain Chain, first, last int64, progress *int64) error {
	return w.blocks.walk(first, last, func(first, last int64) error {
		err := w.reportPayments(ctx, chain, first, last)
		if err == nil {
			*progress = last
		}
		return err
	})
}

func (w *chainWatcher) reportPayments(ctx context.Context, chain Chain, first, last int64) error {
	payments, err := chain.Payments(ctx, w.payer.ID, first, last)
	if err != nil {
		return err
	}
	return w.host.DoEach(ctx, len(payments), func(i int, view rail.View, _ time.Time) ([]events.Data, error) {
		paid := payments[i]
		return view.Report(api.RailX402, events.Record{Payee: paid.To, Settlement: api.Settlement{
			SettlementID: paid.ID,
			Type:         api.Charge,
			Nonce:        paid.Nonce,
			AmountMinor:  min(paid.Value, api.MaxMinor),
			Currency:     money.USDC,
			ChargedAt:    paid.Time,
		}}), nil
	})
}
