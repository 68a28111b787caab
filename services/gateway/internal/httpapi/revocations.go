package httpapi

import (
	"cmp"
	"sync"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

func (a *API) revokeKey(x *router.Exchange) (api.Revocation, error) {
	keyID, idErr := pathID(x, "key_id")
	request, err := readRevocation(x)
	if err := cmp.Or(idErr, err); err != nil {
		return api.Revocation{}, err
	}
	request.KeyID = keyID
	return a.revoke(x, request)
}

// revoke revokes a key, and reports what ends with it.
func (a *API) revoke(x *router.Exchange, request catalog.Revocation) (api.Revocation, error) {
	spending, votes := a.findAffected(x, request)
	revocation, err := edge.Send(x.Context(), a.Client, x.KeyID, commands.RevokeKey, request)
	if err != nil {
		return api.Revocation{}, err
	}
	revocation.Tokens, revocation.Transfers, revocation.Votes = spending.Tokens, spending.Transfers, votes
	a.disconnectRevoked(x)
	return revocation, nil
}

// revokeUser revokes all of a user's keys, and reports what ends with them.
func (a *API) revokeUser(x *router.Exchange) (api.UserRevocation, error) {
	request, err := readRevocation(x)
	request.User, request.Tenant = x.Query.Get("user"), x.Query.Get("tenant")
	if err := cmp.Or(err, ident.Require("user", request.User), ident.Check("tenant", request.Tenant)); err != nil {
		return api.UserRevocation{}, err
	}
	spending, votes := a.findAffected(x, request)
	revocation, err := edge.Send(x.Context(), a.Client, x.KeyID, commands.RevokeUser, request)
	if err != nil {
		return api.UserRevocation{}, err
	}
	revocation.Tokens, revocation.Transfers, revocation.Votes = spending.Tokens, spending.Transfers, votes
	a.disconnectRevoked(x)
	return revocation, nil
}

// readRevocation reads the options of a revocation, and not its target.
func readRevocation(x *router.Exchange) (catalog.Revocation, error) {
	keepChildren, keepErr := parseFlag(x.Query, "keep_children")
	dryRun, dryRunErr := parseFlag(x.Query, "dry_run")
	return catalog.Revocation{KeepChildren: keepChildren, DryRun: dryRun}, cmp.Or(keepErr, dryRunErr)
}

// findAffected asks the issuer and the approval service what a revocation will end. It must come first, while the tokens
// and votes still exist. If either does not answer, its part is marked as unknown, and the revocation goes ahead.
func (a *API) findAffected(x *router.Exchange, request catalog.Revocation) (spending commands.AffectedTokens, votes api.Affected[api.CastVote]) {
	var spendingErr, votesErr error
	var lookups sync.WaitGroup
	lookups.Go(func() {
		spending, spendingErr = edge.Send(x.Context(), a.Client, x.KeyID, commands.FindAffectedTokens, request)
	})
	lookups.Go(func() {
		votes, votesErr = edge.Send(x.Context(), a.Client, x.KeyID, commands.FindAffectedVotes, request)
	})
	lookups.Wait()
	spending.Tokens.Unknown = spendingErr != nil
	spending.Transfers.Unknown = spendingErr != nil
	votes.Unknown = votesErr != nil
	return spending, votes
}

// disconnectRevoked closes the revoked keys' NATS connections to this gateway, before the operator is answered.
func (a *API) disconnectRevoked(x *router.Exchange) {
	if a.AfterRevoke != nil && a.Registry.CatchUp(x.Context()) == nil {
		a.AfterRevoke()
	}
}
