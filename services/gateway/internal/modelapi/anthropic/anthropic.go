// Package anthropic implements modelapi.Protocol for Anthropic Messages, the protocol of models with "api: anthropic".
package anthropic

import (
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/jsondoc"
)

// Messages is POST /messages.
var Messages = &modelapi.Endpoint{
	Protocol:      Protocol{},
	Name:          "anthropicMessages",
	Summary:       modelapi.CallSummary,
	Path:          "/messages",
	Operation:     api.OperationChat,
	Counter:       CountTokens,
	OutputCaps:    []string{"max_tokens"},
	AllowsZeroCap: true,
	KnownFields: strings.Fields(`model messages system stream max_tokens tools tool_choice mcp_servers container fallbacks
		fallback_credit_token service_tier speed inference_geo context_management compaction cache_control thinking output_config
		output_format stop_sequences temperature top_k top_p metadata diagnostics`),
}

// CountTokens is POST /messages/count_tokens.
var CountTokens = &modelapi.Endpoint{
	Protocol:  Protocol{},
	Name:      "anthropicCountTokens",
	Summary:   modelapi.CountSummary,
	Path:      "/messages/count_tokens",
	Operation: api.OperationChat,
	Free:      true,
	KnownFields: strings.Fields(`model messages system tools tool_choice mcp_servers speed context_management compaction cache_control
		thinking output_config output_format`),
}

var endpoints = []*modelapi.Endpoint{Messages, CountTokens}

// Protocol implements modelapi.Protocol.
type Protocol struct{ modelapi.Defaults }

// Endpoints implements modelapi.Protocol.
func (Protocol) Endpoints() []*modelapi.Endpoint { return endpoints }

// ReadEvent meters an event of a message's stream. message_start reports the input tokens, and message_delta the totals.
func (Protocol) ReadEvent(meter *modelapi.Meter, eventType string, event *jsondoc.Node) modelapi.EventKind {
	switch eventType {
	case "message_start":
		meter.ReadResponse(event.Get("message"))
		meter.ForgetToolCounts() // The counts in this event are zeros, because no tool has run yet.
		return modelapi.EventMetered
	case "content_block_start", "content_block_delta", "content_block_stop":
		meter.ReadStreamedItem(event.Get("content_block"))
		return modelapi.EventOutput
	case "message_delta":
		meter.ReadResponse(event)
		meter.ReadResources(event.Get("delta"))
		meter.SetUsageFinal(event.Get("usage").IsSet())
		return modelapi.EventMetered
	case "message_stop":
		meter.ReadResponse(event)
		return modelapi.EventLast
	default:
		return modelapi.EventUnknown
	}
}
