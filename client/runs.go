package client

import (
	"context"
	"net/url"
	"strconv"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// Runs lists runs, newest first: all of them, or only those that are running.
func (c *Client) Runs(ctx context.Context, activeOnly bool, page Page) (*api.List[api.Run], error) {
	return fetch[api.List[api.Run]](ctx, c, page.get("/v1/runs", "active", strconv.FormatBool(activeOnly)))
}

// Run returns a run's totals, and a page of its calls.
func (c *Client) Run(ctx context.Context, runID string, page Page) (*api.Trail, error) {
	return fetch[api.Trail](ctx, c, page.get("/v1/runs/"+url.PathEscape(runID)))
}

// Budgets shows the limits that a run counts in or, for "", those that outlive runs.
func (c *Client) Budgets(ctx context.Context, runID string, page Page) (*api.List[api.Budget], error) {
	return fetch[api.List[api.Budget]](ctx, c, page.get("/v1/budgets", "run_id", runID))
}

// Evidence returns a run's events with their proofs. The tenant may be "" unless several have a run with this id.
func (c *Client) Evidence(ctx context.Context, tenant, runID string) (*events.Evidence, error) {
	return fetch[events.Evidence](ctx, c, Page{Tenant: tenant}.get("/v1/runs/"+url.PathEscape(runID)+"/evidence"))
}
