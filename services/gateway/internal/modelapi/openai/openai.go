// Package openai holds what OpenAI's protocols share: the modelapi.Provider for models with "api: openai". Packages
// openaichat, openairesponses and openaiembeddings embed it. It also serves Azure OpenAI and compatible servers.
package openai

import (
	"net/url"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
)

// DeploymentPrefix starts Azure's paths, which name the model in the URL.
const DeploymentPrefix = "/deployments/{deployment}"

var conventions = &modelapi.Conventions{
	API:             policy.OpenAI,
	RequestHeaders:  []string{"Openai-Beta", "Originator", "X-Codex-", "X-Openai-Internal-Codex-", "X-Openai-Subagent"},
	ResponseHeaders: []string{"X-Codex-Turn-State", "X-Reasoning-Included"},
	MaxImageTokens:  50_000,
	TierAliases:     map[string]string{"fast": "priority", "priority": "fast"}, // A response may use either name.
	ClientToolTypes: []string{"function", "custom", "namespace", "computer", "computer_use", "local_shell", "apply_patch"},
}

// Provider implements modelapi.Provider.
type Provider struct{}

// Conventions implements modelapi.Provider.
func (Provider) Conventions() *modelapi.Conventions { return conventions }

// RootURL returns the base_url itself, which includes any /v1.
func (Provider) RootURL(base *url.URL) *url.URL { return base }

// DefaultKeyHeader is api-key for Azure, and a bearer token everywhere else.
func (Provider) DefaultKeyHeader(model *policy.Model) policy.KeyHeader {
	if IsAzure(model) {
		return policy.AzureHeader
	}
	return policy.BearerHeader
}

// WrapError implements modelapi.Provider.
func (Provider) WrapError(fields map[string]any) map[string]any {
	fields["param"] = nil
	return map[string]any{"error": fields}
}

// DescribeModel gives the Unix epoch as the date of release, as the provider does when it knows none.
func (Provider) DescribeModel(model *policy.Model) map[string]any {
	return map[string]any{"id": model.ModelID, "object": "model", "created": 0, "owned_by": "remit"}
}

// ListModels implements modelapi.Provider.
func (p Provider) ListModels(models []*policy.Model) map[string]any {
	var described []map[string]any
	for _, model := range models {
		described = append(described, p.DescribeModel(model))
	}
	return map[string]any{"object": "list", "data": described}
}

// IsAzure reports whether a model is served by Azure OpenAI. Many deployments are behind a company's own host name, so
// the api-version parameter, which only Azure's addresses have, counts too.
func IsAzure(model *policy.Model) bool {
	address, err := url.Parse(model.BaseURL)
	return err == nil && (model.Cloud == policy.Azure || address.Query().Has("api-version") || isSubdomain(address, "azure.com", "azure.us", "azure.cn"))
}

// IsOpenAI reports whether a model is served by OpenAI itself.
func IsOpenAI(model *policy.Model) bool {
	address, err := url.Parse(model.BaseURL)
	return err == nil && isSubdomain(address, "openai.com")
}

func isSubdomain(address *url.URL, domains ...string) bool {
	host := strings.ToLower(address.Hostname())
	return slices.ContainsFunc(domains, func(domain string) bool { return strings.HasSuffix(host, "."+domain) })
}
