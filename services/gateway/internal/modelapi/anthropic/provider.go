package anthropic

import (
	"net/url"
	"strings"
	"time"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
)

var conventions = &modelapi.Conventions{
	API:                policy.Anthropic,
	RequestHeaders:     []string{"Anthropic-Version", "Anthropic-Beta", "X-App"},
	MaxImageTokens:     8_000,
	InputExcludesCache: true,
	ClientToolTypes:    []string{"", "custom", "bash", "text_editor", "memory", "computer", "computer_toolset", "browser_toolset"},
	ToolUseCaps:        map[string]string{"web_search": "max_uses", "web_fetch": "max_uses"},
}

// Conventions implements modelapi.Provider.
func (Protocol) Conventions() *modelapi.Conventions { return conventions }

// RootURL adds /v1 to a base_url that leaves it out, as those of Anthropic's SDKs do.
func (Protocol) RootURL(base *url.URL) *url.URL {
	if strings.HasSuffix(strings.TrimRight(base.Path, "/"), "/v1") {
		return base
	}
	return base.JoinPath("v1")
}

// DefaultKeyHeader implements modelapi.Provider.
func (Protocol) DefaultKeyHeader(*policy.Model) policy.KeyHeader { return policy.AnthropicHeader }

// WrapError implements modelapi.Provider.
func (Protocol) WrapError(fields map[string]any) map[string]any {
	return map[string]any{"type": "error", "error": fields}
}

// DescribeModel gives the Unix epoch as the date of release, as the provider does when it knows none.
func (Protocol) DescribeModel(model *policy.Model) map[string]any {
	described := map[string]any{
		"id": model.ModelID, "type": "model", "display_name": model.ModelID, "created_at": time.Unix(0, 0).UTC(),
		"max_tokens": model.MaxOutputTokens, "max_input_tokens": nil, "capabilities": nil,
	}
	if model.MaxInputTokens > 0 {
		described["max_input_tokens"] = model.MaxInputTokens
	}
	return described
}

// ListModels implements modelapi.Provider.
func (p Protocol) ListModels(models []*policy.Model) map[string]any {
	var described []map[string]any
	for _, model := range models {
		described = append(described, p.DescribeModel(model))
	}
	page := map[string]any{"data": described, "has_more": false, "first_id": nil, "last_id": nil}
	if len(models) > 0 {
		page["first_id"] = models[0].ModelID
		page["last_id"] = models[len(models)-1].ModelID
	}
	return page
}
