package client

import (
	"context"
	"net/http"

	"github.com/remit-gateway/remit/api"
)

// Observe adds an entry under observe to the policy in force, or changes when the entry ends. It changes nothing else.
func (c *Client) Observe(ctx context.Context, observe api.ObserveRequest) (*api.Observed, error) {
	return fetch[api.Observed](ctx, c, request{method: http.MethodPost, path: "/v1/observe", body: observe})
}

// EndObserving removes the entry for a tenant's role from the policy in force. If the role is "", it removes all of the
// tenant's entries.
func (c *Client) EndObserving(ctx context.Context, tenant, role string) (*api.Observed, error) {
	r := Page{Tenant: tenant}.get("/v1/observe", "role", role)
	r.method = http.MethodDelete
	return fetch[api.Observed](ctx, c, r)
}

// Observing lists the entries under observe that are in effect, with the first to end first. If the tenant is "", it
// lists those of every tenant that the key may see.
func (c *Client) Observing(ctx context.Context, tenant string) (*api.List[api.Observe], error) {
	return fetch[api.List[api.Observe]](ctx, c, Page{Tenant: tenant}.get("/v1/observe"))
}
