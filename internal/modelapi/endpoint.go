// Package modelapi reads the requests and answers of model providers: what a call could cost and reach, and what it did cost.
// It does no I/O. What it cannot account for, it refuses.
package modelapi

import (
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/policy"
)

// MaxRequestBytes bounds a request, and MaxEventBytes one event of a stream. Both are what the official SDKs allow.
const MaxRequestBytes, MaxEventBytes = 32 << 20, 32 << 20

// Endpoint is one operation of a provider.
type Endpoint struct {
	API       policy.ModelAPI
	Path      string
	Operation api.Operation

	// outputCaps are the fields that cap the output. The first is set if none is.
	outputCaps []string
	// known are the fields whose effect on cost is understood. Any other could name a fallback, a tool or a dearer mode.
	known []string
}

// The endpoints.
var (
	Chat = &Endpoint{
		API: policy.OpenAI, Path: "/chat/completions", Operation: api.OperationChat, outputCaps: []string{"max_completion_tokens", "max_tokens"},
		known: strings.Fields(`model messages stream stream_options max_completion_tokens max_tokens n tools tool_choice functions
			function_call parallel_tool_calls web_search_options service_tier modalities frequency_penalty presence_penalty logit_bias
			logprobs top_logprobs seed stop temperature top_p reasoning_effort verbosity response_format prediction store metadata user
			safety_identifier moderation prompt_cache_key prompt_cache_retention prompt_cache_options`),
	}
	Responses = &Endpoint{
		API: policy.OpenAI, Path: "/responses", Operation: api.OperationChat, outputCaps: []string{"max_output_tokens"},
		known: strings.Fields(`model input instructions stream stream_options max_output_tokens tools tool_choice max_tool_calls
			parallel_tool_calls service_tier previous_response_id conversation context_management truncation include reasoning text
			temperature top_p top_logprobs store metadata user safety_identifier moderation prompt_cache_key prompt_cache_retention
			prompt_cache_options`),
	}
	Embeddings = &Endpoint{
		API: policy.OpenAI, Path: "/embeddings", Operation: api.OperationEmbeddings,
		known: strings.Fields(`model input dimensions encoding_format user`),
	}
	Messages = &Endpoint{
		API: policy.Anthropic, Path: "/messages", Operation: api.OperationChat, outputCaps: []string{"max_tokens"},
		known: strings.Fields(`model messages system stream max_tokens tools tool_choice mcp_servers container fallbacks
			fallback_credit_token service_tier speed inference_geo context_management compaction cache_control thinking output_config
			output_format stop_sequences temperature top_k top_p metadata diagnostics`),
	}
)

// unmeterable says why each of these fields is refused, whatever the policy's extra_fields say.
var unmeterable = map[string]string{
	"background": "a background response reports its usage after the request has ended",
	"prompt":     "a stored prompt can bring a model and tools that Remit does not see",
	"thread":     "a thread can bring tools and content that Remit does not see",
	"audio":      "audio tokens have prices of their own",
}

// URL is the endpoint's address at a provider. An Anthropic base_url may end in /v1, or leave it out as its SDKs do.
func (e *Endpoint) URL(base string) string {
	if base = strings.TrimRight(base, "/"); e.API == policy.Anthropic {
		base = strings.TrimSuffix(base, "/v1") + "/v1"
	}
	return base + e.Path
}
