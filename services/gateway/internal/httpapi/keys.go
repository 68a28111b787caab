package httpapi

import (
	"cmp"
	"net/http"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

func (a *API) keyRoutes() []router.Route {
	return []router.Route{
		{
			Pattern: "POST /v1/keys",
			Name:    "createKey",
			Summary: "Create a key. Needs admin:keys.",
			Body:    api.KeyRequest{},
			Status:  http.StatusCreated,
			Handler: forward(a.Client, commands.CreateKey, router.ReadJSON[api.KeyRequest]),
		},
		{
			Pattern: "GET /v1/keys",
			Name:    "listKeys",
			Summary: "List keys, oldest first. Needs admin:keys.",
			Query:   paged("user"),
			Handler: forward(a.Client, commands.ListKeys, readKeyFilter),
		},
		{
			Pattern: "DELETE /v1/keys",
			Name:    "revokeUser",
			Summary: "Revoke every key that states the user, and the keys that descend from those, with their unspent tokens, " +
				"open votes and sessions. Needs admin:keys.",
			Query:   []string{"user", "tenant", "keep_children", "dry_run"},
			Handler: router.JSON(a.revokeUser),
		},
		{
			Pattern: "DELETE /v1/keys/{key_id}",
			Name:    "revokeKey",
			Summary: "Revoke a key and the keys that descend from it, with their unspent tokens and open votes. " +
				"Needs admin:keys, unless the caller's key has delegated it.",
			Query:   []string{"keep_children", "dry_run"},
			Handler: router.JSON(a.revokeKey),
		},
		{
			Pattern: "POST /v1/keys/{key_id}/confirm",
			Name:    "confirmKey",
			Summary: "Reactivate a key that a recovery has suspended. Needs admin:keys.",
			Handler: forward(a.Client, commands.ConfirmKey, readPathID("key_id")),
		},
		{
			Pattern: "GET /v1/me",
			Name:    "getOwnKey",
			Summary: "Describe the caller's key, including the scopes of its role. " +
				"Returns 401 if session_id names a session that has signed out.",
			Query:   []string{"session_id"},
			Handler: router.JSON(a.getOwnKey),
		},
		{
			Pattern: "POST /v1/me/sign-out",
			Name:    "signOut",
			Summary: "End one of the key's console sessions.",
			Body:    api.SignOut{},
			Handler: forward(a.Client, commands.SignOut, router.ReadJSON[api.SignOut]),
		},
		{
			Pattern: "POST /v1/signing-keys",
			Name:    "rotateSigningKey",
			Summary: "Rotate the key that signs permits and spend tokens. Needs admin:keys and a key with no tenant.",
			Status:  http.StatusCreated,
			Handler: forward(a.Client, commands.RotateSigningKey, readNothing),
		},
		{
			Pattern: "DELETE /v1/signing-keys/{id}",
			Name:    "retireSigningKey",
			Summary: "Retire a signing key, which removes it from the JWKS. Needs admin:keys and a key with no tenant.",
			Handler: forward(a.Client, commands.RetireSigningKey, readPathID("id")),
		},
		{
			Pattern: "GET /.well-known/jwks.json",
			Name:    "getJWKS",
			Summary: "Get the public keys that verify permits and spend tokens.",
			Public:  true,
			Handler: forward(a.Client, commands.GetJWKS, readNothing),
		},
	}
}

func readKeyFilter(x *router.Exchange) (commands.KeyFilter, error) {
	page, err := readPage(x)
	filter := commands.KeyFilter{Page: page, User: x.Query.Get("user")}
	return filter, cmp.Or(err, ident.Check("user", filter.User))
}

// getOwnKey describes the caller's key, with the expiry of the secret in use. The console also uses it to check that a
// session has not ended.
func (a *API) getOwnKey(x *router.Exchange) (api.Key, error) {
	return runner.Read(x.Context(), a.Registry.Runner, func(registry *catalog.Catalog, now time.Time) (api.Key, error) {
		key, err := registry.ActiveKey(x.KeyID, now)
		if err != nil {
			return api.Key{}, err
		}
		if x.Query.Has("session_id") && registry.SessionHasEnded(key, x.Query.Get("session_id")) {
			return api.Key{}, api.CodeUnauthorized.Problemf("this session has ended")
		}
		described := key.Describe(now)
		described.Scopes = registry.Scopes(key)
		described.ExpiresAt = registry.SecretExpiry(key, ident.HashSecret(x.Secret))
		described.ClockCorrections = len(a.Registry.Corrections())
		return described, nil
	})
}
