package httpapi

import (
	"cmp"
	"net/http"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

func (a *API) delegationRoutes() []router.Route {
	return []router.Route{
		{
			Pattern: "POST /v1/delegations",
			Name:    "delegate",
			Summary: "Create a key for a sub-agent, with part of what the caller's key has. Needs delegate, unless that is a person's login. " +
				"The header Remit-Run-Id can stand for run_id.",
			Body:    api.DelegationRequest{},
			Status:  http.StatusCreated,
			Handler: router.JSON(a.delegate),
		},
		{
			Pattern: "GET /v1/delegations",
			Name:    "listDelegations",
			Summary: "List the keys that the caller's key has delegated, at any depth, oldest first.",
			Query:   paged(),
			Handler: forward(a.Client, commands.ListDelegations, readPage),
		},
		{
			Pattern: "DELETE /v1/delegations/{key_id}",
			Name:    "endDelegation",
			Summary: "End a key that the caller's key has delegated, and the keys that descend from it.",
			Handler: router.JSON(a.endDelegation),
		},
	}
}

// delegate creates a sub-agent's key.
func (a *API) delegate(x *router.Exchange) (api.NewKey, error) {
	request, err := router.ReadJSON[api.DelegationRequest](x)
	if err != nil {
		return api.NewKey{}, err
	}
	inHeader := x.Header.Get("Remit-Run-Id")
	if err := ident.Check("Remit-Run-Id", inHeader); err != nil {
		return api.NewKey{}, err
	}
	if inHeader != "" && request.RunID != "" && inHeader != request.RunID {
		return api.NewKey{}, api.CodeInvalid.Problemf("run_id is not the run in the header Remit-Run-Id; give only one of them")
	}
	request.RunID = cmp.Or(request.RunID, inHeader)

	keyID := ident.New("key_")
	key, err := a.delegateAs(x, request, keyID)
	if err == nil && key.KeyID != keyID { // this is a retry, and the secret must be the one for the first request's key
		return a.delegateAs(x, request, key.KeyID)
	}
	return key, err
}

// delegateAs asks for a sub-agent's key with a secret that is made for one key id. If the request has an id, the secret is
// derived from the parent's secret, so that a retry gets the same one although Remit stores none. The key's id goes into
// it too: a request id can be used again once its key is forgotten, and that must not bring an old secret back.
func (a *API) delegateAs(x *router.Exchange, request api.DelegationRequest, keyID string) (api.NewKey, error) {
	secret := ident.NewSecret()
	if request.RequestID != "" {
		secret = ident.DeriveSecret(x.Secret, keyID)
	}
	delegation := commands.Delegation{DelegationRequest: request, KeyID: keyID, SecretSHA256: ident.HashSecret(secret)}
	key, err := edge.Send(x.Context(), a.Client, x.KeyID, commands.Delegate, delegation)
	if err != nil {
		return api.NewKey{}, err
	}
	return api.NewKey{Key: key, Secret: secret}, nil
}

func (a *API) endDelegation(x *router.Exchange) (api.Revocation, error) {
	keyID, err := pathID(x, "key_id")
	if err != nil {
		return api.Revocation{}, err
	}
	return a.revoke(x, catalog.Revocation{KeyID: keyID, AsAncestor: true})
}
