package httpapi

import (
	"cmp"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

func (a *API) suggestionRoute() router.Route {
	return router.Route{
		Pattern: "POST /v1/policy/suggestions",
		Name:    "suggestPolicy",
		Summary: "Get a policy with the least that past calls need. It adds to the policy in the body or, if that is empty, " +
			"to the one in force, and applies nothing. Needs admin:policy and a key with no tenant.",
		Query:          []string{"since", "until", "tenant", "approver"},
		Body:           policy.Document{},
		ResponseMemory: router.MaxResponseMemory,
		Handler:        router.JSON(a.suggestPolicy),
	}
}

func (a *API) suggestPolicy(x *router.Exchange) (api.Suggestion, error) {
	source, bodyErr := a.readPolicy(x)
	span, spanErr := parseSpan(x.Query, time.Now)
	if err := cmp.Or(bodyErr, spanErr); err != nil {
		return api.Suggestion{}, err
	}
	request := commands.SuggestionRequest{PolicyText: source, Span: span, Tenant: x.Query.Get("tenant"), Approver: x.Query.Get("approver")}
	return edge.Send(x.Context(), a.Client, x.KeyID, commands.SuggestPolicy, request)
}
