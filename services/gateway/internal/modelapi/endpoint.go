// Package modelapi reads the requests and answers of model providers: what a call could cost and reach, and what it did cost.
// It is strict about the parts that it judges, and leaves the rest as it came. It does no I/O.
package modelapi

import (
	"maps"
	"net/url"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// MaxRequestBytes bounds a request, and MaxEventBytes one event of a stream. Both are what the official SDKs allow.
const MaxRequestBytes, MaxEventBytes = 32 << 20, 32 << 20

// Endpoint is one operation of a provider that takes a model's name in its body.
type Endpoint struct {
	API       policy.ModelAPI
	Path      string
	Operation api.Operation
	// Free is set if the provider runs no model and bills nothing.
	Free bool
	// Counter, if set, counts the input tokens of a request to this endpoint.
	Counter *Endpoint

	// outputCaps are the fields that cap the output.
	outputCaps []string
	// known are the fields whose effect on cost is understood.
	known []string
}

// The endpoints.
var (
	Chat = &Endpoint{
		API: policy.OpenAI, Path: "/chat/completions", Operation: api.OperationChat, outputCaps: []string{newChatCap, oldChatCap},
		known: strings.Fields(`model messages stream stream_options max_completion_tokens max_tokens n tools tool_choice functions
			function_call parallel_tool_calls web_search_options service_tier modalities frequency_penalty presence_penalty logit_bias
			logprobs top_logprobs seed stop temperature top_p reasoning_effort verbosity response_format prediction store metadata user
			safety_identifier moderation prompt_cache_key prompt_cache_retention prompt_cache_options`),
	}
	Responses = &Endpoint{
		API: policy.OpenAI, Path: "/responses", Operation: api.OperationChat, Counter: InputTokens, outputCaps: []string{"max_output_tokens"},
		known: strings.Fields(`model input instructions stream stream_options max_output_tokens tools tool_choice max_tool_calls
			parallel_tool_calls service_tier previous_response_id conversation context_management truncation include reasoning text
			temperature top_p top_logprobs store metadata user safety_identifier moderation prompt_cache_key prompt_cache_retention
			prompt_cache_options`),
	}
	// Compact takes no output cap, so the model's maximum is held.
	Compact = &Endpoint{
		API: policy.OpenAI, Path: "/responses/compact", Operation: api.OperationChat, Counter: InputTokens,
		known: strings.Fields(`model input instructions previous_response_id service_tier tools parallel_tool_calls reasoning text
			prompt_cache_key prompt_cache_retention prompt_cache_options`),
	}
	InputTokens = &Endpoint{
		API: policy.OpenAI, Path: "/responses/input_tokens", Operation: api.OperationChat, Free: true,
		known: strings.Fields(`model input instructions previous_response_id conversation tools tool_choice parallel_tool_calls
			personality reasoning text truncation`),
	}
	Embeddings = &Endpoint{
		API: policy.OpenAI, Path: "/embeddings", Operation: api.OperationEmbeddings,
		known: strings.Fields(`model input dimensions encoding_format user`),
	}
	Messages = &Endpoint{
		API: policy.Anthropic, Path: "/messages", Operation: api.OperationChat, Counter: CountTokens, outputCaps: []string{"max_tokens"},
		known: strings.Fields(`model messages system stream max_tokens tools tool_choice mcp_servers container fallbacks
			fallback_credit_token service_tier speed inference_geo context_management compaction cache_control thinking output_config
			output_format stop_sequences temperature top_k top_p metadata diagnostics`),
	}
	CountTokens = &Endpoint{
		API: policy.Anthropic, Path: "/messages/count_tokens", Operation: api.OperationChat, Free: true,
		known: strings.Fields(`model messages system tools tool_choice mcp_servers speed context_management compaction cache_control
			thinking output_config output_format`),
	}
)

// URL is the address of a path at a model's provider. The base_url's own query wins over the one that is given.
// An Anthropic base_url may end in /v1, or leave it out as its SDKs do.
func URL(model *policy.Model, path string, query url.Values) (string, error) {
	address, err := url.Parse(model.BaseURL)
	if err != nil {
		return "", err
	}
	if model.API == policy.Anthropic && !strings.HasSuffix(strings.TrimRight(address.Path, "/"), "/v1") {
		address = address.JoinPath("v1")
	}
	address = address.JoinPath(path)
	if len(query) > 0 {
		merged := maps.Clone(query)
		maps.Copy(merged, address.Query())
		address.RawQuery = merged.Encode()
	}
	return address.String(), nil
}

// KeyHeader returns the header in which a model's provider takes a key.
func KeyHeader(model *policy.Model, secret string) (name, value string) {
	header := model.KeyHeader
	switch {
	case header != "":
	case model.API == policy.Anthropic:
		header = policy.AnthropicHeader
	case isAzure(model):
		header = policy.AzureHeader
	default:
		header = policy.BearerHeader
	}
	if header == policy.BearerHeader {
		secret = "Bearer " + secret
	}
	return string(header), secret
}

// isAzure goes by the host, or by the query that only Azure's addresses have, since many are behind a company's own name.
func isAzure(model *policy.Model) bool {
	address, err := url.Parse(model.BaseURL)
	return err == nil && (address.Query().Has("api-version") || isUnder(address, "azure.com", "azure.us", "azure.cn"))
}

func isOpenAI(model *policy.Model) bool {
	address, err := url.Parse(model.BaseURL)
	return err == nil && isUnder(address, "openai.com")
}

func isUnder(address *url.URL, domains ...string) bool {
	for _, domain := range domains {
		if strings.HasSuffix(strings.ToLower(address.Hostname()), "."+domain) {
			return true
		}
	}
	return false
}
