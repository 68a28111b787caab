package doctor

import (
	"context"
	"net/http"
	"slices"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/probe"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/openai"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/protocols"
)

// anthropicVersion is the version of its API that Anthropic requires every request to name.
const anthropicVersion = "2023-06-01"

// starterVariables hold the keys of the providers in the starter policy, of which one is enough.
var starterVariables = []string{policy.SecretVariable("anthropic", ""), policy.SecretVariable("openai", "")}

// account is one way to reach a provider, which several models can share.
type account struct {
	api       policy.ModelAPI
	cloud     policy.Cloud
	keyHeader policy.KeyHeader
	access
}

// modelChecks returns one check for each provider and credential that the proxy could use.
func (h *Handler) modelChecks(rules *policy.Policy) (checks []probe.Check) {
	var accounts []account
	models := map[account][]string{}
	for i := range rules.Document.Models {
		model := &rules.Document.Models[i]
		if model.BaseURL == "" {
			continue
		}
		for _, access := range accessesOf(rules, model.AllowedTenants, model) {
			used := account{model.API, model.Cloud, model.KeyHeader, access}
			if models[used] == nil {
				accounts = append(accounts, used)
			}
			models[used] = append(models[used], model.ModelID)
		}
	}
	hasKey := slices.ContainsFunc(accounts, func(a account) bool { return a.cloud != "" || (a.variable != "" && h.Getenv(a.variable) != "") })
	for _, used := range accounts {
		checks = append(checks, probe.Check{Group: probe.Models, Name: probe.NameOf(used.address), Run: func(ctx context.Context) probe.Result {
			if used.cloud != "" {
				return h.checkCloud(ctx, rules.Models[models[used][0]], models[used])
			}
			if used.variable != "" && h.Getenv(used.variable) == "" {
				return missingKey(used.variable, models[used], hasKey)
			}
			return probe.At(used.address, h.Getenv, serviceName, func(url string) probe.Result {
				model := *rules.Models[models[used][0]]
				model.BaseURL = url
				return h.checkProvider(ctx, &model, used.variable)
			})
		}})
	}
	return checks
}

// missingKey reports a provider's key that is not set. The starter policy lists two providers so that it works with
// either, so one of those two is no fault if the other, or any other provider, has a key.
func missingKey(variable string, models []string, othersHaveKey bool) probe.Result {
	found := probe.Unset(variable, serviceName)
	const effect = "%s is not set, so the model proxy denies calls of %s."
	switch {
	case !slices.Contains(starterVariables, variable):
		return probe.Failure(effect, variable, probe.List(models)).WithFix("%s", found.Fix)
	case othersHaveKey:
		return probe.Skipped(effect, variable, probe.List(models))
	default:
		return probe.Warning(effect, variable, probe.List(models)).WithFix("%s One provider's key is enough.", found.Fix)
	}
}

// checkProvider asks a model's provider for its list of models, which is free. The variable is "" if it needs no key.
func (h *Handler) checkProvider(ctx context.Context, model *policy.Model, variable string) probe.Result {
	providers := protocols.Providers()
	provider := providers[slices.IndexFunc(providers, func(p modelapi.Provider) bool { return p.Conventions().API == model.API })]
	address, err := modelapi.URL(provider, model, "/models", nil)
	if err != nil {
		return probe.Failure("The base_url of %s cannot be used.", model.ModelID).WithFix("Correct it in the policy.")
	}
	header := http.Header{}
	if model.API == policy.Anthropic {
		header.Set("Anthropic-Version", anthropicVersion)
	}
	if variable != "" {
		header.Set(modelapi.KeyHeader(provider, model, h.Getenv(variable)))
	}
	return probe.Get(ctx, address, header, func(response *http.Response) probe.Result {
		return judgeProvider(response.StatusCode, model, variable)
	})
}

// judgeProvider interprets the status with which a provider answered a request for its models.
func judgeProvider(status int, model *policy.Model, variable string) probe.Result {
	refuses := status == http.StatusUnauthorized || status == http.StatusForbidden
	switch {
	case status == http.StatusOK && variable == "":
		return probe.OK("It lists its models.")
	case status == http.StatusOK:
		return probe.OK("It lists its models for the key in %s.", variable)
	case refuses && variable == "":
		return probe.Failure("It needs a key, and answered %d.", status).WithFix("Give the model %s a credential in the policy.", model.ModelID)
	case status == http.StatusUnauthorized:
		return probe.Failure("It refuses the key in %s.", variable).WithFix("Set %s to a valid key of this provider, and restart Remit.", variable)
	case status == http.StatusForbidden:
		return probe.Warning("It does not let the key in %s list models.", variable).
			WithFix("Check the key's permissions at the provider. A key that is restricted to calls may still work.")
	case status == http.StatusNotFound && openai.IsAzure(model):
		return probe.Skipped("It answers, but has no list of models here to try the key with.")
	case status == http.StatusNotFound:
		return probe.Warning("It has no list of models at this address, so the key was not tried.").
			WithFix("Check the base_url of %s. With api: openai, it usually ends in /v1.", model.ModelID)
	case status >= http.StatusMultipleChoices && status < http.StatusBadRequest:
		return probe.Failure("It answered with a redirect, which Remit never follows.").WithFix("Correct the base_url of %s.", model.ModelID)
	default:
		return probe.Warning("It answered %d, so the key could not be confirmed.", status).WithFix("Check the provider's status, and try again.")
	}
}
