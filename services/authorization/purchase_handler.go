package authorization

import (
	"context"
	"errors"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/authorization/internal/refusals"
)

// spend decides a spend request. If it is allowed, the issuer reads the ledger's answer from the log and issues the
// token.
func (a *authorization) spend(ctx context.Context, by commands.By[commands.TracedSpend]) (api.Decision, error) {
	p, err := parsePurchase(by.KeyID, &by.Input)
	if err != nil {
		return api.Decision{}, err
	}
	p.digest = a.Digester.DigestLike
	return a.decidePurchase(ctx, p)
}

// decidePurchase is decide for a purchase. It judges under the runner's lock, because a purchase has no rules on
// arguments that could be slow. A request that only asks for a status comes from getDecision, which has already caught
// up.
func (a *authorization) decidePurchase(ctx context.Context, p *purchaseRequest) (api.Decision, error) {
	caughtUp := p.request == nil
	for {
		decision, err := a.attemptPurchase(ctx, p, caughtUp)
		if !errors.Is(err, errStale) {
			return decision, err
		}
		if err := a.CatchUp(ctx); err != nil {
			return api.Decision{}, err
		}
		caughtUp = true
	}
}

func (a *authorization) attemptPurchase(ctx context.Context, p *purchaseRequest, caughtUp bool) (api.Decision, error) {
	var (
		name     events.IntentKey
		recorded []events.Data
		found    answer
		reserved refusals.Reservation
	)
	memo, err := a.storeMemo(ctx, p, caughtUp, &reserved)
	if err != nil {
		reserved.Settle(true)
		return api.Decision{}, err
	}
	admit := func(s *state, now time.Time) (_ []events.Data, err error) {
		name, recorded, err = a.admitWithMemo(s, p, memo, caughtUp, now)
		if err == nil && recorded != nil && reserved == nil {
			err = a.refusals.ReserveNow(&reserved, recorded[0])
		}
		return recorded, err
	}
	answered := func(s *state) (ready bool) {
		found, ready = s.answer(name, s.intents.find(name))
		return ready
	}
	err = a.DoUntil(ctx, admit, answered)
	reserved.Settle(err != nil || found.isRefusal())
	if err != nil {
		return api.Decision{}, err
	}
	if found.stage == void {
		return api.Decision{}, errStale
	}
	a.discardRefusedMemo(recorded, &found)
	return a.respond(ctx, &found, nil, recorded == nil)
}
