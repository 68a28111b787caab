package gateway

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/remit-gateway/remit/services/gateway/internal/edge"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/mcpserver"
)

// codeNotRun is the JSON-RPC error for a prompt or a resource that Remit does not give. It is outside the protocol's own range.
const codeNotRun = -31000

// toClient tells a caller nothing of a tool that it could not be shown.
func (f *forwarding) toClient(end *ending) (json.RawMessage, error) {
	text := "Remit: " + end.Message
	if end.Decision.Decision != api.Allow && end.Reason != api.ReasonOutcomeUnknown {
		text = edge.Explain(&end.Decision)
	}
	switch {
	case f.tool == nil && f.offer == policy.OffersResources:
		data, _ := jsonv2.Marshal(map[string]string{"uri": f.request.Name})
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "Resource not found", Data: data}
	case f.tool == nil && f.offer == policy.OffersPrompt:
		return nil, mcpserver.InvalidParams("unknown prompt")
	case f.tool == nil:
		return nil, mcpserver.InvalidParams("unknown tool")
	case end.refusal != nil:
		return nil, end.refusal
	case end.Result == nil && f.offer != policy.OffersTool:
		data, _ := jsonv2.Marshal(&end.Decision)
		return nil, &jsonrpc.Error{Code: codeNotRun, Message: text, Data: data}
	case end.Result == nil:
		return textResult(text, &end.Decision)
	case f.tool.ExecutionType == policy.InternalAPI:
		return withChanges(apiResult(end), end.Arguments)
	case f.offer == policy.OffersTool:
		return withChanges(end.Result, end.Arguments)
	default:
		return end.Result, nil
	}
}

func textContent(text string) map[string]string {
	return map[string]string{"type": "text", "text": text}
}

// textResult is an error with text alone, the one shape that clients take from a tool with an output schema.
func textResult(text string, decision *api.Decision) (json.RawMessage, error) {
	result := map[string]any{"isError": true, "content": []any{textContent(text)}}
	if decision != nil {
		result["_meta"] = map[string]any{api.DecisionMeta: decision}
	}
	return jsonv2.Marshal(result)
}

func apiResult(end *ending) json.RawMessage {
	text, result := string(end.Result), map[string]any{"isError": end.Outcome != api.OutcomeSuccess}
	switch kind := jsontext.Value(end.Result).Kind(); {
	case kind == '"':
		_ = jsonv2.Unmarshal(end.Result, &text) // it is a string
	case kind == '{' && end.Outcome == api.OutcomeSuccess:
		result["structuredContent"] = end.Result
	}
	text = strings.TrimSpace(end.Message + " " + text)
	if text == "" { // Anthropic's API refuses an empty text
		text = fmt.Sprintf("The tool answered %d, with no content.", end.ToolStatus)
	}
	result["content"] = []any{textContent(text)}
	encoded, _ := jsonv2.Marshal(result)
	return encoded
}

// withChanges tells the model if the call ran with other arguments than its own.
func withChanges(result, arguments json.RawMessage) (json.RawMessage, error) {
	var parts struct {
		Content []jsontext.Value          `json:"content"`
		Rest    map[string]jsontext.Value `json:",embed"` //nolint:staticcheck // it does not know this library's tags
	}
	if arguments == nil || jsonv2.Unmarshal(result, &parts) != nil {
		return result, nil //nolint:nilerr // what cannot be added to is passed on as it is
	}
	notice, _ := jsonv2.Marshal(textContent("Remit: an approver or a limit changed the arguments. The call ran with " + string(arguments)))
	parts.Content = append(parts.Content, notice)
	return jsonv2.Marshal(&parts)
}
