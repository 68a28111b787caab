// Package openairesponses implements modelapi.Protocol for OpenAI Responses. The provider stores each response, so a
// later request can continue it, read it or delete it by its id.
package openairesponses

import (
	"net/http"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/jsondoc"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/openai"
)

// Responses is POST /responses.
var Responses = &modelapi.Endpoint{
	Protocol:        Protocol{},
	Name:            "openaiResponses",
	Summary:         modelapi.CallSummary,
	Path:            "/responses",
	Operation:       api.OperationChat,
	Counter:         InputTokens,
	OutputCaps:      []string{"max_output_tokens"},
	ToolCallCap:     "max_tool_calls",
	StoresResponses: true,
	StoredResponseRoutes: []modelapi.StoredResponseRoute{
		storedResponseRoute(http.MethodGet, "", "openaiGetResponse", "Read"),
		storedResponseRoute(http.MethodGet, "/input_items", "openaiResponseInput", "List the input of"),
		storedResponseRoute(http.MethodPost, "/cancel", "openaiCancelResponse", "Cancel"),
		storedResponseRoute(http.MethodDelete, "", "openaiDeleteResponse", "Delete"),
	},
	KnownFields: strings.Fields(`model input instructions stream stream_options max_output_tokens tools tool_choice max_tool_calls
		parallel_tool_calls service_tier previous_response_id conversation context_management truncation include reasoning text
		temperature top_p top_logprobs store metadata user safety_identifier moderation prompt_cache_key prompt_cache_retention
		prompt_cache_options`),
}

// Compact is POST /responses/compact. It takes no output cap, so the model's maximum is held.
var Compact = &modelapi.Endpoint{
	Protocol:        Protocol{},
	Name:            "openaiCompact",
	Summary:         "Have a model compact a conversation.",
	Path:            "/responses/compact",
	Operation:       api.OperationChat,
	Counter:         InputTokens,
	StoresResponses: true,
	KnownFields: strings.Fields(`model input instructions previous_response_id service_tier tools parallel_tool_calls reasoning text
		prompt_cache_key prompt_cache_retention prompt_cache_options`),
}

// InputTokens is POST /responses/input_tokens.
var InputTokens = &modelapi.Endpoint{
	Protocol:  Protocol{},
	Name:      "openaiInputTokens",
	Summary:   modelapi.CountSummary,
	Path:      "/responses/input_tokens",
	Operation: api.OperationChat,
	Free:      true,
	KnownFields: strings.Fields(`model input instructions previous_response_id conversation tools tool_choice parallel_tool_calls
		personality reasoning text truncation`),
}

var endpoints = []*modelapi.Endpoint{Responses, Compact, InputTokens}

func storedResponseRoute(method, suffix, name, verb string) modelapi.StoredResponseRoute {
	return modelapi.StoredResponseRoute{Method: method, Suffix: suffix, Name: name, Summary: verb + " a response that this tenant has made."}
}

// Protocol implements modelapi.Protocol.
type Protocol struct {
	openai.Provider
	modelapi.Defaults
}

// Endpoints implements modelapi.Protocol.
func (Protocol) Endpoints() []*modelapi.Endpoint { return endpoints }

// ReadEvent meters an event whose type starts with "response.". The closing event holds the whole response, with its usage.
func (Protocol) ReadEvent(meter *modelapi.Meter, eventType string, event *jsondoc.Node) modelapi.EventKind {
	name, isResponseEvent := strings.CutPrefix(eventType, "response.")
	if !isResponseEvent {
		return modelapi.EventUnknown
	}
	switch name {
	case "created", "in_progress", "queued":
		meter.ReadResponse(event.Get("response"))
		return modelapi.EventMetered
	case "output_item.done":
		meter.ReadStreamedItem(event.Get("item"))
		return modelapi.EventOutput
	case "completed", "incomplete", "failed", "done":
		meter.ReadResponse(event.Get("response"))
		meter.SetUsageFinal(true)
		if name == "failed" {
			meter.Fail()
		}
		return modelapi.EventLast
	case "error":
		meter.ReadError(event)
		return modelapi.EventLast
	default:
		return modelapi.EventOutput
	}
}
