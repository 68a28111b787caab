package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/remit-gateway/remit/api"
)

// CreateKey creates a key. The answer holds the only copy of its secret.
func (c *Client) CreateKey(ctx context.Context, key api.KeyRequest) (*api.NewKey, error) {
	return fetch[api.NewKey](ctx, c, request{method: http.MethodPost, path: "/v1/keys", body: key})
}

// Keys lists keys, oldest first.
func (c *Client) Keys(ctx context.Context, page Page) (*api.List[api.Key], error) {
	return fetch[api.List[api.Key]](ctx, c, page.get("/v1/keys"))
}

// RevokeKey ends a key. Once it returns, no request of that key is carried out.
func (c *Client) RevokeKey(ctx context.Context, keyID string) (*api.Key, error) {
	return fetch[api.Key](ctx, c, request{method: http.MethodDelete, path: "/v1/keys/" + url.PathEscape(keyID)})
}

// ConfirmKey lets a key work again that a recovery or a restore has suspended.
func (c *Client) ConfirmKey(ctx context.Context, keyID string) (*api.Key, error) {
	return fetch[api.Key](ctx, c, request{method: http.MethodPost, path: "/v1/keys/" + url.PathEscape(keyID) + "/confirm"})
}

// OwnKey describes the client's key, with its role's scopes among its own.
func (c *Client) OwnKey(ctx context.Context) (*api.Key, error) {
	return fetch[api.Key](ctx, c, Page{}.get("/v1/me"))
}

// JWKS returns the public keys that permits are signed with. It needs no secret.
func (c *Client) JWKS(ctx context.Context) (*api.JWKS, error) {
	return fetch[api.JWKS](ctx, c, Page{}.get("/.well-known/jwks.json"))
}

// RotateSigningKey has permits signed with a new key from now on. Earlier keys stay in the JWKS.
func (c *Client) RotateSigningKey(ctx context.Context) (*api.JWKS, error) {
	return fetch[api.JWKS](ctx, c, request{method: http.MethodPost, path: "/v1/signing-keys"})
}

// RetireSigningKey takes a key out of the JWKS for good. If it is the one in use, a new key is made first.
func (c *Client) RetireSigningKey(ctx context.Context, keyID string) (*api.JWKS, error) {
	return fetch[api.JWKS](ctx, c, request{method: http.MethodDelete, path: "/v1/signing-keys/" + url.PathEscape(keyID)})
}
