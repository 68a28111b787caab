package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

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

// RevokeKey ends a key, the keys that came from it, and their unspent tokens and open votes.
// Once it returns, no request of those keys is carried out.
func (c *Client) RevokeKey(ctx context.Context, keyID string) (*api.Revocation, error) {
	return c.RevokeKeyWith(ctx, keyID, RevokeOptions{})
}

// RevokeOptions changes how a key is revoked.
type RevokeOptions struct {
	// KeepChildren leaves the keys that came from it as they are.
	KeepChildren bool
	// DryRun only shows what would end.
	DryRun bool
}

// RevokeKeyWith is RevokeKey with options.
func (c *Client) RevokeKeyWith(ctx context.Context, keyID string, options RevokeOptions) (*api.Revocation, error) {
	return fetch[api.Revocation](ctx, c, request{
		method: http.MethodDelete, path: "/v1/keys/" + url.PathEscape(keyID),
		query: url.Values{"keep_children": {strconv.FormatBool(options.KeepChildren)}, "dry_run": {strconv.FormatBool(options.DryRun)}},
	})
}

// ConfirmKey lets a key work again that a recovery or a restore has suspended.
func (c *Client) ConfirmKey(ctx context.Context, keyID string) (*api.Key, error) {
	return fetch[api.Key](ctx, c, request{method: http.MethodPost, path: "/v1/keys/" + url.PathEscape(keyID) + "/confirm"})
}

// OwnKey describes the client's key, with its role's scopes among its own.
func (c *Client) OwnKey(ctx context.Context) (*api.Key, error) {
	return fetch[api.Key](ctx, c, Page{}.get("/v1/me"))
}

// SessionKey is OwnKey for a session in the console. It fails as unauthorized once that has signed out.
func (c *Client) SessionKey(ctx context.Context, sessionID string) (*api.Key, error) {
	return fetch[api.Key](ctx, c, Page{}.get("/v1/me", "session_id", sessionID))
}

// SignOut ends one of the sessions that the client's key has in the console.
func (c *Client) SignOut(ctx context.Context, sessionID string) error {
	_, err := fetch[api.SignOut](ctx, c, request{method: http.MethodPost, path: "/v1/me/sign-out", body: api.SignOut{SessionID: sessionID}})
	return err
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
