// Package openaichat implements modelapi.Protocol for OpenAI Chat Completions. Many other servers speak this protocol
// with small differences, so it is the one that has dialects.
package openaichat

import (
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/openai"
)

// Completions is POST /chat/completions.
var Completions = &modelapi.Endpoint{
	Protocol:       Protocol{},
	Name:           "openaiChatCompletions",
	Summary:        modelapi.CallSummary,
	Path:           "/chat/completions",
	DeploymentPath: openai.DeploymentPrefix + "/chat/completions",
	Operation:      api.OperationChat,
	OutputCaps:     []string{newCapField, oldCapField},
	EndsWithDone:   true,
	KnownFields: strings.Fields(`model messages stream stream_options max_completion_tokens max_tokens n tools tool_choice functions
		function_call parallel_tool_calls web_search_options service_tier modalities frequency_penalty presence_penalty logit_bias
		logprobs top_logprobs seed stop temperature top_p reasoning_effort verbosity response_format prediction store metadata user
		safety_identifier moderation prompt_cache_key prompt_cache_retention prompt_cache_options`),
}

var endpoints = []*modelapi.Endpoint{Completions}

// Protocol implements modelapi.Protocol.
type Protocol struct{ openai.Provider }

// Endpoints implements modelapi.Protocol.
func (Protocol) Endpoints() []*modelapi.Endpoint { return endpoints }
