package registry

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// reasonLifetime is how long the payload store keeps a freeze's reason.
const reasonLifetime = 400 * 24 * time.Hour

// freeze sets a freeze. The rule runs twice: first as a check, so that a refused freeze stores no reason, and then to
// record the event.
func (r *registry) freeze(ctx context.Context, by commands.By[api.FreezeRequest]) (api.Freeze, error) {
	decide := func(s *state, now time.Time) (*events.FreezeSet, error) { return s.freeze(by.KeyID, by.Input, now) }
	checked, err := runner.Read(ctx, r.Runner, decide)
	if err != nil {
		return api.Freeze{}, err
	}
	owner := payloads.Owner{
		Kind: payloads.FreezeReason, ID: ident.New("frz_"), Tenant: checked.Tenant, RunID: checked.RunID, User: checked.User,
	}
	ref, err := r.Payloads.Put(ctx, owner, []byte(by.Input.Reason), reasonLifetime)
	if err != nil {
		return api.Freeze{}, err
	}
	return runner.Change(ctx, r.Runner, func(s *state, now time.Time) ([]events.Data, api.Freeze, error) {
		set, err := decide(s, now)
		if err != nil {
			return nil, api.Freeze{}, err
		}
		set.FreezeID, set.ReasonRef = owner.ID, ref
		described := describeFreeze(&catalog.Freeze{FreezeSet: set, CreatedAt: now}, by.Input.Reason)
		described.Warning = s.freezeWarning(&set.FreezeTarget)
		return []events.Data{set}, described, nil
	})
}

func (r *registry) listFreezes(ctx context.Context, by commands.By[commands.Page]) (api.List[api.Freeze], error) {
	found, err := runner.Read(ctx, r.Runner, func(s *state, now time.Time) (api.List[*catalog.Freeze], error) {
		return s.listFreezes(by.KeyID, by.Input, now)
	})
	if err != nil {
		return api.List[api.Freeze]{}, err
	}
	list := api.List[api.Freeze]{NextCursor: found.NextCursor}
	for _, freeze := range found.Items {
		list.Items = append(list.Items, r.describeWithReason(ctx, freeze))
	}
	return list, nil
}

func (r *registry) unfreeze(ctx context.Context, by commands.By[string]) (api.Freeze, error) {
	lifted, err := runner.Change(ctx, r.Runner, func(s *state, now time.Time) ([]events.Data, *catalog.Freeze, error) {
		return s.unfreeze(by.KeyID, by.Input, now)
	})
	if err != nil {
		return api.Freeze{}, err
	}
	return r.describeWithReason(ctx, lifted), nil
}

// describeWithReason describes a freeze with its reason from the payload store. A reason that cannot be read is left
// empty, because the freeze must still be visible so that it can be lifted. A freeze that no key has set comes from a
// recovery.
func (r *registry) describeWithReason(ctx context.Context, freeze *catalog.Freeze) api.Freeze {
	if freeze.By.KeyID == "" {
		return describeFreeze(freeze, "The log has lost what came last, by damage or a restore.")
	}
	reason, _ := r.Payloads.Get(ctx, freeze.ReasonRef, payloads.FreezeReason, freeze.FreezeID)
	return describeFreeze(freeze, string(reason))
}

func describeFreeze(freeze *catalog.Freeze, reason string) api.Freeze {
	return api.Freeze{
		FreezeID: freeze.FreezeID, FreezeRequest: api.FreezeRequest{FreezeTarget: freeze.FreezeTarget, Reason: reason},
		CreatedBy: freeze.By.KeyID, CreatedAt: freeze.CreatedAt,
	}
}
