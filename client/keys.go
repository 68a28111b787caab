package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/remit-gateway/remit/api"
)

// CreateKey creates an API key. The result holds the only copy of its secret.
func (c *Client) CreateKey(ctx context.Context, key api.KeyRequest) (*api.NewKey, error) {
	return fetch[api.NewKey](ctx, c, request{method: http.MethodPost, path: "/v1/keys", body: key})
}

// Keys lists keys, oldest first.
func (c *Client) Keys(ctx context.Context, page Page) (*api.List[api.Key], error) {
	return fetch[api.List[api.Key]](ctx, c, page.get("/v1/keys"))
}

// KeysOfUser lists the keys that state a user, oldest first. For "" it lists all keys.
func (c *Client) KeysOfUser(ctx context.Context, user string, page Page) (*api.List[api.Key], error) {
	return fetch[api.List[api.Key]](ctx, c, page.get("/v1/keys", "user", user))
}

// RevokeKey revokes a key, the keys that it created directly or indirectly, and their unspent tokens and open votes.
// Once it has returned, no request from those keys is carried out.
func (c *Client) RevokeKey(ctx context.Context, keyID string) (*api.Revocation, error) {
	return c.RevokeKeyWith(ctx, keyID, RevokeOptions{})
}

// RevokeOptions changes how a key is revoked.
type RevokeOptions struct {
	// KeepChildren leaves the keys that the revoked key created in force.
	KeepChildren bool
	// DryRun returns what would be revoked, and changes nothing.
	DryRun bool
}

// RevokeKeyWith is [Client.RevokeKey] with options.
func (c *Client) RevokeKeyWith(ctx context.Context, keyID string, options RevokeOptions) (*api.Revocation, error) {
	return fetch[api.Revocation](ctx, c, request{
		method: http.MethodDelete,
		path:   "/v1/keys/" + url.PathEscape(keyID),
		query:  options.query(),
	})
}

// RevokeUser revokes every key that states a user, as [Client.RevokeKeyWith] revokes one. It also ends the user's sessions,
// and frees their name for another account. A tenant of "" means every tenant that the client's key sees.
func (c *Client) RevokeUser(ctx context.Context, tenant, user string, options RevokeOptions) (*api.UserRevocation, error) {
	query := options.query()
	query.Set("user", user)
	if tenant != "" {
		query.Set("tenant", tenant)
	}
	return fetch[api.UserRevocation](ctx, c, request{method: http.MethodDelete, path: "/v1/keys", query: query})
}

func (o RevokeOptions) query() url.Values {
	return url.Values{"keep_children": {strconv.FormatBool(o.KeepChildren)}, "dry_run": {strconv.FormatBool(o.DryRun)}}
}

// ConfirmKey reactivates a key that a recovery or a restore has suspended.
func (c *Client) ConfirmKey(ctx context.Context, keyID string) (*api.Key, error) {
	return fetch[api.Key](ctx, c, request{method: http.MethodPost, path: "/v1/keys/" + url.PathEscape(keyID) + "/confirm"})
}

// OwnKey describes the client's own key. Its scopes include those of its role.
func (c *Client) OwnKey(ctx context.Context) (*api.Key, error) {
	return fetch[api.Key](ctx, c, Page{}.get("/v1/me"))
}

// SessionKey is [Client.OwnKey] for a console session. It fails with [api.CodeUnauthorized] once the session has signed
// out.
func (c *Client) SessionKey(ctx context.Context, sessionID string) (*api.Key, error) {
	return fetch[api.Key](ctx, c, Page{}.get("/v1/me", "session_id", sessionID))
}

// SignOut ends one of the console sessions of the client's key.
func (c *Client) SignOut(ctx context.Context, sessionID string) error {
	_, err := fetch[api.SignOut](ctx, c, request{
		method: http.MethodPost,
		path:   "/v1/me/sign-out",
		body:   api.SignOut{SessionID: sessionID},
	})
	return err
}

// JWKS returns the public keys that verify permits and spend tokens. It needs no API key.
func (c *Client) JWKS(ctx context.Context) (*api.JWKS, error) {
	return fetch[api.JWKS](ctx, c, Page{}.get("/.well-known/jwks.json"))
}

// RotateSigningKey creates a new key to sign permits and spend tokens. Earlier keys stay in the JWKS, so what they
// signed remains valid.
func (c *Client) RotateSigningKey(ctx context.Context) (*api.JWKS, error) {
	return fetch[api.JWKS](ctx, c, request{method: http.MethodPost, path: "/v1/signing-keys"})
}

// RetireSigningKey permanently removes a signing key from the JWKS. If it is the current key, a new one is created
// first.
func (c *Client) RetireSigningKey(ctx context.Context, keyID string) (*api.JWKS, error) {
	return fetch[api.JWKS](ctx, c, request{method: http.MethodDelete, path: "/v1/signing-keys/" + url.PathEscape(keyID)})
}
