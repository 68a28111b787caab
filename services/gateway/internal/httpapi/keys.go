package httpapi

import (
	"cmp"
	"net/http"
	"sync"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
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
			Query:   paged(),
			Handler: forward(a.Client, commands.ListKeys, readPage),
		},
		{
			Pattern: "DELETE /v1/keys/{key_id}",
			Name:    "revokeKey",
			Summary: "Revoke a key, with the keys that came from it, their unspent tokens and their open votes. Needs admin:keys.",
			Query:   []string{"keep_children", "dry_run"},
			Handler: router.JSON(a.revokeKey),
		},
		{
			Pattern: "POST /v1/keys/{key_id}/confirm",
			Name:    "confirmKey",
			Summary: "Let a key work again that a recovery has suspended. Needs admin:keys.",
			Handler: forward(a.Client, commands.ConfirmKey, readPathID("key_id")),
		},
		{
			Pattern: "GET /v1/me",
			Name:    "getOwnKey",
			Summary: "Describe the key that asks, with its role's scopes among its own. " +
				"With a session_id that has signed out, it is a 401.",
			Query:   []string{"session_id"},
			Handler: router.JSON(a.getOwnKey),
		},
		{
			Pattern: "POST /v1/me/sign-out",
			Name:    "signOut",
			Summary: "End one of the sessions that the key has in the console.",
			Body:    api.SignOut{},
			Handler: forward(a.Client, commands.SignOut, router.ReadJSON[api.SignOut]),
		},
		{
			Pattern: "POST /v1/signing-keys",
			Name:    "rotateSigningKey",
			Summary: "Sign permits and spend tokens with a new key. Needs admin:keys and no tenant.",
			Status:  http.StatusCreated,
			Handler: forward(a.Client, commands.RotateSigningKey, readNothing),
		},
		{
			Pattern: "DELETE /v1/signing-keys/{id}",
			Name:    "retireSigningKey",
			Summary: "Take a signing key out of the JWKS. Needs admin:keys and no tenant.",
			Handler: forward(a.Client, commands.RetireSigningKey, readPathID("id")),
		},
		{
			Pattern: "GET /.well-known/jwks.json",
			Name:    "getJWKS",
			Summary: "Get the keys that permits and spend tokens are signed with.",
			Public:  true,
			Handler: forward(a.Client, commands.GetJWKS, readNothing),
		},
	}
}

// revokeKey revokes a key, and reports what ends with it. The issuer and the approval service are asked first, while
// the key's tokens and votes still exist. If either does not answer, the key is revoked all the same, and that part of
// the report is marked as unknown.
func (a *API) revokeKey(x *router.Exchange) (api.Revocation, error) {
	request, err := readRevocation(x)
	if err != nil {
		return api.Revocation{}, err
	}
	ctx := x.Context()

	var (
		spending              commands.AffectedTokens
		votes                 api.Affected[api.CastVote]
		spendingErr, votesErr error
		lookups               sync.WaitGroup
	)
	lookups.Go(func() {
		spending, spendingErr = edge.Send(ctx, a.Client, x.KeyID, commands.FindAffectedTokens, request)
	})
	lookups.Go(func() { votes, votesErr = edge.Send(ctx, a.Client, x.KeyID, commands.FindAffectedVotes, request) })
	lookups.Wait()

	revocation, err := edge.Send(ctx, a.Client, x.KeyID, commands.RevokeKey, request)
	if err != nil {
		return api.Revocation{}, err
	}
	revocation.Tokens = spending.Tokens
	revocation.Tokens.Unknown = spendingErr != nil
	revocation.Transfers = spending.Transfers
	revocation.Transfers.Unknown = spendingErr != nil
	revocation.Votes = votes
	revocation.Votes.Unknown = votesErr != nil

	// This closes the revoked keys' NATS connections to this gateway before the operator is answered.
	if a.AfterRevoke != nil && a.Registry.CatchUp(ctx) == nil {
		a.AfterRevoke()
	}
	return revocation, nil
}

func readRevocation(x *router.Exchange) (catalog.Revocation, error) {
	keyID, idErr := pathID(x, "key_id")
	keepChildren, keepErr := parseFlag(x.Query, "keep_children")
	dryRun, dryRunErr := parseFlag(x.Query, "dry_run")
	return catalog.Revocation{KeyID: keyID, KeepChildren: keepChildren, DryRun: dryRun}, cmp.Or(idErr, keepErr, dryRunErr)
}

// getOwnKey describes the caller's key. The console also uses it to check that a session has not ended.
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
		described.ClockCorrections = len(a.Registry.Corrections())
		return described, nil
	})
}
