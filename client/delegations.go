package client

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/url"

	"github.com/remit-gateway/remit/api"
)

// CreateDelegation creates a key for a sub-agent, with part of what the client's key has. It needs the scope delegate.
// The request is retried while Remit is overloaded or unreachable, and creates only one key.
func (c *Client) CreateDelegation(ctx context.Context, delegation api.DelegationRequest) (*api.NewKey, error) {
	if delegation.RequestID == "" {
		delegation.RequestID = rand.Text()
	}
	return post[api.NewKey](ctx, c, "/v1/delegations", delegation)
}

// Delegations lists the keys that the client's key has delegated, at any depth, oldest first.
func (c *Client) Delegations(ctx context.Context, page Page) (*api.List[api.Key], error) {
	return fetch[api.List[api.Key]](ctx, c, page.get("/v1/delegations"))
}

// EndDelegation revokes a key that the client's key has delegated, and the keys that descend from it.
func (c *Client) EndDelegation(ctx context.Context, keyID string) (*api.Revocation, error) {
	ended, _, err := fetchWithRetry[api.Revocation](ctx, c, request{method: http.MethodDelete, path: "/v1/delegations/" + url.PathEscape(keyID)})
	return ended, err
}
