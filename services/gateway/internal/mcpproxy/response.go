package mcpproxy

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/loosejson"
	"github.com/remit-gateway/remit/internal/transport/mcpserver"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
)

// codeNotRun is the JSON-RPC error code for a prompt or a resource that Remit does not deliver. It is outside the range
// that JSON-RPC reserves.
const codeNotRun = -31000

// callResponse returns what an MCP client gets for a call. The tool is nil if the client is not offered it. The client
// then gets the same error as for a name that does not exist, so that it learns nothing about the policy.
func callResponse(offer policy.Offer, name string, tool *policy.ToolRules, result *callResult) (json.RawMessage, error) {
	switch {
	case tool == nil:
		return nil, notFound(offer, name)
	case result.rpcError != nil:
		return nil, result.rpcError
	case result.Result == nil:
		return noResultResponse(offer, result)
	case result.isFile:
		return withChangeNotice(fileResponse(result), result.Arguments)
	case tool.ExecutionType == policy.InternalAPI:
		return withChangeNotice(apiResponse(result), result.Arguments)
	case offer == policy.OffersTool:
		return withChangeNotice(result.Result, result.Arguments)
	default:
		return result.Result, nil
	}
}

func notFound(offer policy.Offer, name string) error {
	switch offer {
	case policy.OffersResources:
		data, _ := jsonv2.Marshal(map[string]string{"uri": name})
		return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "Resource not found", Data: data}
	case policy.OffersPrompt:
		return mcpserver.InvalidParams("unknown prompt")
	default:
		return mcpserver.InvalidParams("unknown tool")
	}
}

// noResultResponse explains a call that is denied or pending, or that got no result. A tool's explanation is a result
// that the model reads. Prompts and resources have no such result, so theirs is a JSON-RPC error.
func noResultResponse(offer policy.Offer, result *callResult) (json.RawMessage, error) {
	text := "Remit: " + result.Message
	if result.Decision.Decision != api.Allow && result.Reason != api.ReasonOutcomeUnknown {
		text = edge.Explain(&result.Decision)
	}
	if offer == policy.OffersTool {
		return toolError(text, &result.Decision)
	}
	data, _ := jsonv2.Marshal(&result.Decision)
	return nil, &jsonrpc.Error{Code: codeNotRun, Message: text, Data: data}
}

// problemResponse returns what an MCP client gets for a request that has failed inside Remit.
func problemResponse(method string, problem *api.Problem) (json.RawMessage, error) {
	switch {
	case method == mcpserver.CallTool:
		return toolError("Remit: this call has not run: "+problem.Detail, nil)
	case problem.Status < http.StatusTooManyRequests:
		return nil, mcpserver.InvalidParams(problem.Detail)
	default:
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: problem.Detail}
	}
}

func textContent(text string) map[string]string {
	return map[string]string{"type": "text", "text": text}
}

// toolError returns a failed tool result whose only content is text. That is the only shape that clients accept from a
// tool with an output schema. The decision, if there is one, goes into _meta.
func toolError(text string, decision *api.Decision) (json.RawMessage, error) {
	response := map[string]any{"isError": true, "content": []any{textContent(text)}}
	if decision != nil {
		response["_meta"] = map[string]any{api.DecisionMeta: decision}
	}
	return jsonv2.Marshal(response)
}

// apiResponse turns an internal_api tool's response into an MCP tool result.
func apiResponse(result *callResult) json.RawMessage {
	succeeded := result.Outcome == api.OutcomeSuccess
	response := map[string]any{"isError": !succeeded}
	text := string(result.Result)
	kind := jsontext.Value(result.Result).Kind()
	if kind == '"' {
		_ = jsonv2.Unmarshal(result.Result, &text)
	}
	if kind == '{' && succeeded {
		response["structuredContent"] = result.Result
	}
	text = strings.TrimSpace(result.Message + " " + text)
	if text == "" { // Anthropic's API refuses an empty text
		text = fmt.Sprintf("The tool answered %d, with no content.", result.ToolStatus)
	}
	response["content"] = []any{textContent(text)}
	encoded, _ := jsonv2.Marshal(response)
	return encoded
}

// withChangeNotice adds a text to a tool result that tells the model which arguments the call ran with. If those are
// the model's own, changedArguments is nil and the result is returned as it is.
func withChangeNotice(response, changedArguments json.RawMessage) (json.RawMessage, error) {
	var parts struct {
		Content []jsontext.Value          `json:"content"`
		Rest    map[string]jsontext.Value `json:",embed"` //nolint:staticcheck // it does not know this library's tags
	}
	if changedArguments == nil || jsonv2.Unmarshal(response, &parts) != nil {
		return response, nil //nolint:nilerr // a result of another shape is passed on without the notice
	}
	text := "Remit: an approver or a limit changed the arguments. The call ran with " + string(changedArguments)
	notice, _ := jsonv2.Marshal(textContent(text))
	parts.Content = append(parts.Content, notice)
	return jsonv2.Marshal(&parts)
}

// withWould adds the decision to the _meta of a result that was let through only by observing. The model does not read
// _meta, so it goes on as it would without Remit.
func withWould(response json.RawMessage, decision *api.Decision) json.RawMessage {
	members := loosejson.Members(response)
	if len(members) == 0 {
		return response
	}
	meta := map[string]json.RawMessage{}
	maps.Copy(meta, loosejson.Members(members["_meta"]))
	meta[api.DecisionMeta], _ = jsonv2.Marshal(&api.Decision{
		IntentID: decision.IntentID, Decision: decision.Decision, RegistryVersion: decision.RegistryVersion, Would: decision.Would,
	})
	members["_meta"] = edge.EncodeMembers(meta)
	return edge.EncodeMembers(members)
}
