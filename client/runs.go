package client

import (
	"context"
	"net/url"
	"strconv"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// Runs lists runs, newest first. If activeOnly is true, it lists only those in progress.
func (c *Client) Runs(ctx context.Context, activeOnly bool, page Page) (*api.List[api.Run], error) {
	return fetch[api.List[api.Run]](ctx, c, page.get("/v1/runs", "active", strconv.FormatBool(activeOnly)))
}

// Run returns a run's totals, and a page of its calls.
func (c *Client) Run(ctx context.Context, runID string, page Page) (*api.Trail, error) {
	return fetch[api.Trail](ctx, c, page.get("/v1/runs/"+url.PathEscape(runID)))
}

// Budgets lists the state of the limits that apply to a run. If runID is empty, it lists the limits that are not per
// run.
func (c *Client) Budgets(ctx context.Context, runID string, page Page) (*api.List[api.Budget], error) {
	return fetch[api.List[api.Budget]](ctx, c, page.get("/v1/budgets", "run_id", runID))
}

// Evidence returns a run's events, with proofs that [events.Evidence.Verify] checks offline. tenant may be empty unless
// several tenants have a run with this id.
func (c *Client) Evidence(ctx context.Context, tenant, runID string) (*events.Evidence, error) {
	return fetch[events.Evidence](ctx, c, Page{Tenant: tenant}.get("/v1/runs/"+url.PathEscape(runID)+"/evidence"))
}
