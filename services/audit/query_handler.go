package audit

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/reports"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

// viewer is a caller who has been admitted to read from ClickHouse.
type viewer struct {
	actor events.Actor
	// tenant is the tenant whose rows the request may read, or "" for all tenants.
	tenant string
	// audits and readsPayloads say whether the key has the scopes admin:audit and admin:payloads.
	audits, readsPayloads bool
	// now is the time of the request, by the service's clock.
	now time.Time
}

// admit comes before every read from ClickHouse. It authorizes the key, waits until the projection holds everything
// that the log held when the request came, and takes one of the tenant's read slots. The slot is released when ctx
// ends.
func (a *audit) admit(ctx context.Context, keyID string, need catalog.Need, page commands.Page) (viewer, error) {
	var (
		position  uint64
		keyTenant string
	)
	admitted, err := runner.Read(ctx, a.Runner, func(s *state, now time.Time) (viewer, error) {
		key, err := s.Authorize(keyID, need, now)
		if err != nil {
			return viewer{}, err
		}
		tenant, err := page.TenantFor(key.Tenant)
		if err != nil {
			return viewer{}, err
		}
		position = s.lastActivity
		keyTenant = key.Tenant
		scopes := s.Scopes(key)
		return viewer{
			actor:         key.Actor(),
			tenant:        tenant,
			audits:        scopes.Has(scope.AdminAudit),
			readsPayloads: scopes.Has(scope.AdminPayloads),
			now:           now,
		}, nil
	})
	if err != nil {
		return viewer{}, err
	}
	if err := a.projector.Await(ctx, position); err != nil {
		return viewer{}, err
	}
	return admitted, a.limiter.Acquire(ctx, keyTenant)
}

func (a *audit) listRuns(ctx context.Context, by commands.By[commands.RunFilter]) (api.List[api.Run], error) {
	who, err := a.admit(ctx, by.KeyID, needAudit, by.Input.Page)
	if err != nil {
		return api.List[api.Run]{}, err
	}
	return a.views.Runs(ctx, who.tenant, by.Input, who.now)
}

// getTrail returns a run with one page of its calls. A key without admin:audit can read only a run in which it or one of
// its sub-agents made a call, and gets nothing from the payload store.
func (a *audit) getTrail(ctx context.Context, by commands.By[commands.RunPage]) (api.Trail, error) {
	who, err := a.admit(ctx, by.KeyID, catalog.Need{}, by.Input.Page)
	if err != nil {
		return api.Trail{}, err
	}
	participant := by.KeyID
	if who.audits {
		participant = ""
	}
	run, err := a.views.Run(ctx, who.tenant, by.Input.RunID, participant)
	if err != nil {
		return api.Trail{}, err
	}
	calls, err := a.views.Calls(ctx, &run, by.Input.Page)
	if err != nil {
		return api.Trail{}, err
	}
	payments, err := a.views.Payments(ctx, &run, calls.Items)
	if err != nil {
		return api.Trail{}, err
	}
	tree, err := a.views.Tree(ctx, &run)
	if err != nil {
		return api.Trail{}, err
	}
	if who.audits {
		if err := a.addNotes(ctx, who, &run, calls.Items); err != nil {
			return api.Trail{}, err
		}
		if err := a.addMemos(ctx, payments); err != nil {
			return api.Trail{}, err
		}
	}
	trail := api.Trail{Run: run, Tree: tree, NextCursor: calls.NextCursor}
	for _, payment := range payments {
		trail.Payments = append(trail.Payments, payment.Payment)
	}
	trail.Labels, err = a.views.Labels(ctx, &run)
	if err != nil {
		return api.Trail{}, err
	}
	for _, call := range calls.Items {
		trail.Calls = append(trail.Calls, call.Call)
	}
	return trail, nil
}

// locateCall returns the positions of a call's commits. The gateway passes them to the ledger, which needs them to
// correct the cost of a call that it no longer holds in memory.
func (a *audit) locateCall(ctx context.Context, by commands.By[string]) ([]uint64, error) {
	who, err := a.admit(ctx, by.KeyID, catalog.Need{Scope: scope.AdminReconcile}, commands.Page{})
	if err != nil {
		return nil, err
	}
	location, err := a.views.LocateCall(ctx, who.tenant, by.Input)
	return location.Positions, err
}

// getReport runs a built-in report. By default it covers api.DefaultReportSpan up to now.
func (a *audit) getReport(ctx context.Context, by commands.By[commands.ReportRequest]) (api.Report, error) {
	request := by.Input
	report, err := reports.Find(request.Name)
	if err != nil {
		return api.Report{}, err
	}
	who, err := a.admit(ctx, by.KeyID, needAudit, request.Page)
	if err != nil {
		return api.Report{}, err
	}
	if request.Until.IsZero() {
		request.Until = who.now.Add(time.Millisecond) // The end is exclusive, and the current millisecond must count.
	}
	if request.Since.IsZero() {
		request.Since = request.Until.Add(-api.DefaultReportSpan)
	}
	result, err := a.views.Report(ctx, report, who.tenant, request)
	if err != nil {
		return api.Report{}, err
	}
	reports.OmitUnusedAdjustments(&result)
	err = a.addReportMemos(ctx, &result)
	return result, err
}

// query runs an analyst's SQL. That can read every tenant's rows, so it needs a key that belongs to no tenant.
func (a *audit) query(ctx context.Context, by commands.By[api.Query]) ([]byte, error) {
	if _, err := a.admit(ctx, by.KeyID, needGlobalAudit, commands.Page{}); err != nil {
		return nil, err
	}
	claim := a.Memory.Claim(fair.Tenant(""))
	context.AfterFunc(ctx, claim.Release) // The result is in use until the reply has been encoded, which is when ctx ends.
	return a.analyst.Query(ctx, by.Input, claim)
}
