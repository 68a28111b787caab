package audit

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
	"time"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const (
	// sweepInterval is how long a sealing key can outlast its period.
	sweepInterval = time.Minute
	// eraseTime is the part of one request that is spent on erasing.
	eraseTime = commands.Slow / 3
)

func (a *audit) sweepPayloads(ctx context.Context) error {
	for ticks := time.Tick(sweepInterval); ; {
		if err := a.Payloads.Sweep(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("payloads past their lifetime could not be destroyed yet", "cause", err)
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
	}
}

// load leaves the value as it is if the entry is gone.
func (a *audit) load(ctx context.Context, ref string, kind payloads.Kind, callID string, value any) error {
	content, err := a.Payloads.Find(ctx, ref, kind, callID)
	if err != nil || content == nil {
		return err
	}
	return jsonv2.Unmarshal(content, value)
}

// recordRead must succeed before anything that was read is shown.
func (a *audit) recordRead(ctx context.Context, who viewer, tenant, runID string, kind payloads.Kind, callIDs ...string) error {
	return a.Do(ctx, func(*state, time.Time) ([]events.Data, error) {
		return []events.Data{&events.PayloadsRead{By: who.actor, Tenant: tenant, RunID: runID, Kind: string(kind), CallIDs: callIDs}}, nil
	})
}

func (a *audit) addNotes(ctx context.Context, who viewer, run *api.Run, calls []recordedCall) error {
	var read []string
	for i := range calls {
		call, notes := &calls[i], payloads.Notes{}
		if err := a.load(ctx, call.notesRef, payloads.CallNotes, call.CallID, &notes); err != nil {
			return err
		}
		if who.readsPayloads || !notes.Restricted {
			call.Error, call.RollbackRef = notes.Error, notes.RollbackRef
		}
		reason, err := a.Payloads.Find(ctx, call.correctionRef, payloads.CostReason, call.CallID)
		if err != nil {
			return err
		}
		call.correction.Reason = string(reason)
		if call.Error+call.RollbackRef+call.correction.Reason != "" {
			read = append(read, call.CallID)
		}
	}
	if read == nil {
		return nil
	}
	return a.recordRead(ctx, who, run.Tenant, run.RunID, payloads.CallNotes, read...)
}

func (a *audit) getPayload(ctx context.Context, by commands.By[string]) (payload api.Payload, err error) {
	who, err := a.admit(ctx, by.KeyID, catalog.Need{}, commands.Page{})
	if err != nil {
		return payload, err
	} else if !who.audits && !who.readsPayloads {
		return payload, api.CodeForbidden.Problemf("this needs a key with the scope %s or %s", scope.AdminAudit, scope.AdminPayloads)
	}
	call, err := a.views.loggedCall(ctx, who.tenant, by.Input)
	if err != nil {
		return payload, err
	}
	var logged payloads.Logged
	if err := a.load(ctx, call.ref, payloads.LoggedArguments, by.Input, &logged); err != nil {
		return payload, err
	}
	members, redacted, err := readable(&logged, who.readsPayloads)
	if err != nil {
		return payload, err
	}
	payload = api.Payload{CallID: by.Input, Redacted: redacted}
	payload.Arguments, err = jsonv2.Marshal(members, jsonv2.Deterministic(true))
	return payload, cmp.Or(err, a.recordRead(ctx, who, call.tenant, call.runID, payloads.LoggedArguments, by.Input))
}

// readable returns the fullest form that a key may read, with admin:payloads or with admin:audit alone.
func readable(logged *payloads.Logged, readsPayloads bool) (members map[string]json.RawMessage, redacted bool, err error) {
	switch mayRead := readsPayloads || !logged.Restricted; {
	case logged.Whole == nil && logged.Redacted == nil:
		return nil, false, api.CodeNotFound.Problemf(
			"this call's arguments are not kept: its tool's logging keeps none, their retention is over, they were erased, or it was one of a flood of denials")
	case logged.ShowsWhole(true, readsPayloads):
		return logged.Whole, false, nil
	case logged.Redacted != nil && mayRead:
		return logged.Redacted, true, nil
	default:
		return nil, false, api.CodeForbidden.Problemf("this call's arguments need a key with the scope %s", scope.AdminPayloads)
	}
}

func (a *audit) erase(ctx context.Context, by commands.By[api.Erasure]) (erased api.Erased, err error) {
	erasure := by.Input
	key, err := runner.Look(ctx, a.Runner, func(s *state, now time.Time) (*catalog.Key, error) {
		return s.Authorize(by.KeyID, catalog.Need{Scope: scope.AdminPayloads}, now)
	})
	if err := cmp.Or(err, ident.Check("tenant", erasure.Tenant), ident.Check("run_id", erasure.RunID), ident.Check("user", erasure.User)); err != nil {
		return erased, err
	} else if erasure == (api.Erasure{}) {
		return erased, api.CodeInvalid.Problemf("say what to erase: a tenant, a run_id or a user")
	}
	if erasure.Tenant, err = (commands.Page{Tenant: erasure.Tenant}).TenantFor(key.Tenant); err != nil {
		return erased, err
	}
	match, err := a.Payloads.Match(ctx, erasure)
	if err != nil {
		return erased, err
	} else if len(match.Tenants) > 1 {
		return erased, api.CodeInvalid.Problemf("several tenants have payloads with this id; say which with tenant (or --tenant)")
	}
	erasure.Tenant = cmp.Or(append(slices.Collect(maps.Keys(match.Tenants)), erasure.Tenant)...)
	found := match.Len()
	if err := a.Do(ctx, func(*state, time.Time) ([]events.Data, error) {
		return []events.Data{&events.PayloadsErased{By: key.Actor(), Erasure: erasure, Entries: found}}, nil
	}); err != nil {
		return erased, err
	}
	err = a.Payloads.Erase(ctx, match, time.Now().Add(eraseTime))
	return api.Erased{Erased: found - match.Len(), Remaining: match.Len()}, err
}
