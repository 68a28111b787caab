package audit

import (
	"cmp"
	"context"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/audit/internal/queries"
)

// maxEraseTime limits how long one request spends erasing, so that it answers before the command times out. The answer
// says how many entries remain, and the caller repeats the request.
const maxEraseTime = commands.Slow / 3

// getPayload returns a call's logged arguments, in the fullest form that the key may read.
func (a *audit) getPayload(ctx context.Context, by commands.By[string]) (api.Payload, error) {
	callID := by.Input
	who, err := a.admit(ctx, by.KeyID, catalog.Need{}, commands.Page{})
	if err != nil {
		return api.Payload{}, err
	}
	if !who.audits && !who.readsPayloads {
		return api.Payload{}, api.CodeForbidden.Problemf("this needs a key with the scope %s or %s", scope.AdminAudit, scope.AdminPayloads)
	}
	call, err := a.views.LocateCall(ctx, who.tenant, callID)
	if err != nil {
		return api.Payload{}, err
	}
	var logged payloads.Logged
	if err := a.loadPayload(ctx, call.ArgumentsRef, payloads.LoggedArguments, callID, &logged); err != nil {
		return api.Payload{}, err
	}
	payload, err := disclose(callID, &logged, who.readsPayloads)
	if err != nil {
		return api.Payload{}, err
	}
	if err := a.recordRead(ctx, who, call.Tenant, call.RunID, payloads.LoggedArguments, callID); err != nil {
		return api.Payload{}, err
	}
	return payload, nil
}

// addNotes fills in what the payload store has for each call of a trail: its error text, its rollback reference and the
// reason for any correction of its cost. It records the read for the calls that had any of these.
func (a *audit) addNotes(ctx context.Context, who viewer, run *api.Run, calls []queries.Call) error {
	var readCallIDs []string
	for i := range calls {
		call := &calls[i]
		var notes payloads.Notes
		if err := a.loadPayload(ctx, call.NotesRef, payloads.CallNotes, call.CallID, &notes); err != nil {
			return err
		}
		if who.readsPayloads || !notes.Restricted {
			call.Error = notes.Error
			call.RollbackRef = notes.RollbackRef
		}
		reason, err := a.Payloads.Find(ctx, call.CorrectionReasonRef, payloads.CostReason, call.CallID)
		if err != nil {
			return err
		}
		if call.Correction != nil {
			call.Correction.Reason = string(reason)
		}
		if call.Error != "" || call.RollbackRef != "" || len(reason) > 0 {
			readCallIDs = append(readCallIDs, call.CallID)
		}
	}
	if len(readCallIDs) == 0 {
		return nil
	}
	return a.recordRead(ctx, who, run.Tenant, run.RunID, payloads.CallNotes, readCallIDs...)
}

// addMemos fills in the memo and the order reference of each of a trail's payments.
func (a *audit) addMemos(ctx context.Context, payments []queries.Payment) error {
	for i := range payments {
		payment := &payments[i]
		memo, err := a.Payloads.FindMemo(ctx, payment.MemoRef, payment.CallID)
		if err != nil {
			return err
		}
		payment.Memo, payment.OrderReference = memo.Memo, memo.OrderReference
	}
	return nil
}

// loadPayload decodes an entry of the payload store into value. If the entry does not exist, it leaves value unchanged.
func (a *audit) loadPayload(ctx context.Context, ref string, kind payloads.Kind, callID string, value any) error {
	content, err := a.Payloads.Find(ctx, ref, kind, callID)
	if err != nil || content == nil {
		return err
	}
	return json.Unmarshal(content, value)
}

// recordRead appends to the log who has read which calls' payloads. It must succeed before any of them is shown.
func (a *audit) recordRead(ctx context.Context, who viewer, tenant, runID string, kind payloads.Kind, callIDs ...string) error {
	return a.Do(ctx, func(*state, time.Time) ([]events.Data, error) {
		return []events.Data{&events.PayloadsRead{By: who.actor, Tenant: tenant, RunID: runID, Kind: string(kind), CallIDs: callIDs}}, nil
	})
}

// erase destroys the payloads of a tenant, a run or a user. It records the erasure first, so that nothing is ever erased
// without a record.
func (a *audit) erase(ctx context.Context, by commands.By[api.Erasure]) (api.Erased, error) {
	key, err := runner.Read(ctx, a.Runner, func(s *state, now time.Time) (*catalog.Key, error) {
		return s.Authorize(by.KeyID, catalog.Need{Scope: scope.AdminPayloads}, now)
	})
	if err != nil {
		return api.Erased{}, err
	}
	erasure := by.Input
	if err := checkErasure(erasure); err != nil {
		return api.Erased{}, err
	}
	erasure.Tenant, err = commands.Page{Tenant: erasure.Tenant}.TenantFor(key.Tenant)
	if err != nil {
		return api.Erased{}, err
	}
	match, err := a.Payloads.Match(ctx, erasure)
	if err != nil {
		return api.Erased{}, err
	}
	if len(match.Tenants) > 1 {
		return api.Erased{}, api.CodeInvalid.Problemf("several tenants have payloads with this id; say which with tenant (or --tenant)")
	}
	// The record names the tenant whose payloads matched, even if the request did not.
	for tenant := range match.Tenants {
		erasure.Tenant = cmp.Or(tenant, erasure.Tenant)
	}
	found := match.Len()
	err = a.Do(ctx, func(*state, time.Time) ([]events.Data, error) {
		return []events.Data{&events.PayloadsErased{By: key.Actor(), Erasure: erasure, Entries: found}}, nil
	})
	if err != nil {
		return api.Erased{}, err
	}
	err = a.Payloads.Erase(ctx, match, time.Now().Add(maxEraseTime))
	remaining := match.Len() // Erase removes from the match what it has destroyed.
	return api.Erased{Erased: found - remaining, Remaining: remaining}, err
}

func checkErasure(erasure api.Erasure) error {
	if erasure == (api.Erasure{}) {
		return api.CodeInvalid.Problemf("say what to erase: a tenant, a run_id or a user")
	}
	return cmp.Or(ident.Check("tenant", erasure.Tenant), ident.Check("run_id", erasure.RunID), ident.Check("user", erasure.User))
}
