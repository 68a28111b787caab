package authorization

import (
	"context"
	"errors"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

func (a *authorization) spend(ctx context.Context, by commands.By[commands.TracedSpend]) (api.Decision, error) {
	o, err := parseOrder(by.KeyID, &by.Input)
	if err != nil {
		return api.Decision{}, err
	}
	o.digest = a.Digester.DigestLike
	return a.purchase(ctx, o)
}

// purchase judges under the runner's lock, since no rule on arguments can make it slow.
func (a *authorization) purchase(ctx context.Context, o *order) (api.Decision, error) {
	for fresh := o.request == nil; ; fresh = true {
		var name events.IntentKey
		var judged []events.Data
		var found answer
		var reserved reservation
		err := a.DoUntil(ctx, func(s *state, now time.Time) (_ []events.Data, err error) {
			name, judged, err = s.admitPurchase(o, ident.NewAt("call_", now), fresh, now)
			if err == nil && judged != nil {
				err = a.refusals.reserveNow(&reserved, judged[0])
			}
			return judged, err
		}, func(s *state) (ready bool) {
			found, ready = s.answer(name)
			return ready
		})
		reserved.settle(err != nil || found.isRefusal())
		if err == nil && found.stage != void {
			return a.respond(ctx, &found, nil, judged == nil)
		} else if err != nil && !errors.Is(err, errStale) {
			return api.Decision{}, err
		}
		if err := a.CatchUp(ctx); err != nil {
			return api.Decision{}, err
		}
	}
}
