// Package explain serves POST /v1/explain. It asks authorization and then the ledger what they would answer to a call,
// and joins their answers (explain.go). It adds what neither could know (unknown.go), and removes what the key that asks
// may not learn (withhold.go).
package explain

import (
	"slices"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

// maxInFlight limits the explanations that a gateway works on at once, so that they cannot crowd out decisions.
//
//remit:limit Requests | count | Explanations that one gateway works on at once
const maxInFlight = 64

// Handler holds what the route needs.
type Handler struct {
	Registry *edge.Registry
	Client   *edge.Client
	// Getenv reads the variables that hold the policy's credentials.
	Getenv func(variable string) string
}

// Routes declares the handler's one operation.
func (h *Handler) Routes() []router.Route {
	return []router.Route{{
		Pattern: "POST /v1/explain",
		Name:    "explain",
		Summary: "Ask what would be decided for a call, check by check. Nothing is recorded or held. " +
			"Needs admin:audit or admin:policy, unless a key asks about its own call without arguments.",
		Body:        api.ExplainRequest{},
		MaxInFlight: maxInFlight,
		Handler:     router.JSON(h.serve),
	}}
}

func (h *Handler) serve(x *router.Exchange) (api.Explanation, error) {
	asked, err := router.ReadJSON[api.ExplainRequest](x)
	if err != nil {
		return api.Explanation{}, err
	}
	judged, err := edge.Send(x.Context(), h.Client, x.KeyID, commands.ExplainJudgement, asked)
	if err != nil {
		return api.Explanation{}, err
	}
	question := commands.LimitsQuestion{Cleared: judged.Cleared, NamesRun: asked.RunID != ""}
	limits, err := edge.Send(x.Context(), h.Client, x.KeyID, commands.ExplainLimits, question)
	if err != nil {
		return api.Explanation{}, err
	}
	explained := join(judged.Explanation, limits)
	if !judged.InFull {
		return forAgent(explained, &asked), nil
	}

	asker, registry, err := h.keyAndRegistry(x.KeyID)
	if err != nil {
		return api.Explanation{}, err
	}
	if asker.Tenant != "" {
		if confined, isForeign := withoutForeignRules(explained); isForeign {
			return confined, nil
		}
	}
	explained.Unknown = slices.Concat(unknownArguments(explained.Checks), explained.Unknown, h.unknownUpstream(registry, &judged.Cleared.Call))
	return explained, nil
}

// join returns the whole explanation. As in a live call, the ledger's answer counts only if the policy's checks pass.
func join(judged, limits api.Explanation) api.Explanation {
	joined := limits
	if judged.Decision == api.Deny {
		joined = judged
	}
	joined.Checks = slices.Concat(judged.Checks, limits.Checks)
	joined.Caller = judged.Caller
	joined.Unknown = limits.Unknown
	joined.RegistryVersion = judged.RegistryVersion
	return joined
}
