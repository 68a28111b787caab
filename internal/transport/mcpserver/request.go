package mcpserver

import (
	"encoding/json"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit-gateway/remit/internal/transport/mcpclient"
)

// The methods that reach the Handler, apart from the list methods of mcpclient.Kind.
const (
	CallTool     = "tools/call"
	GetPrompt    = "prompts/get"
	ReadResource = "resources/read"
	Complete     = "completion/complete"
)

// Request is a client's request, in the same form for every revision and transport.
type Request struct {
	Method string
	// Name is the name of the tool or the prompt, or the URI of the resource.
	Name      string
	Arguments json.RawMessage
	// Completion is set for Complete.
	Completion *mcp.CompleteParams
	// Answers are the client's answers to questions: either to those of the last round, or in advance to ones it
	// expects.
	Answers     mcp.InputResponseMap
	Traceparent string
	// Meta is the request's _meta. It is set only together with Caller.
	Meta map[string]any
	// SessionID is empty in the modern revision.
	SessionID string
	// HTTP is nil unless the request came over HTTP.
	HTTP *HTTPRequest
	// Caller is set for CallTool, GetPrompt and ReadResource, during which a server can send progress and questions.
	Caller *Caller

	// state is the requestState with which a modern client continues a suspended call.
	state string
}

// Params returns the params with which to forward the request, given the name that the upstream server knows and the
// arguments that were allowed.
func (r *Request) Params(name string, arguments json.RawMessage) map[string]any {
	switch {
	case r.Completion != nil:
		ref := *r.Completion.Ref
		if ref.Name != "" {
			ref.Name = name
		}
		params := map[string]any{"ref": &ref, "argument": r.Completion.Argument}
		if r.Completion.Context != nil {
			params["context"] = r.Completion.Context
		}
		return params
	case isList(r.Method):
		return nil
	case r.Method == ReadResource:
		return map[string]any{"uri": r.Name}
	case len(arguments) == 0:
		return map[string]any{"name": name}
	default:
		return map[string]any{"name": name, "arguments": arguments}
	}
}

// readRequest converts the SDK's request. It returns nil for a method that the SDK handles itself.
func readRequest(method string, sent sdkRequest) (*Request, error) {
	r := &Request{Method: method, SessionID: sent.GetSession().ID(), HTTP: httpRequestOf(sent)}
	switch params := sent.GetParams().(type) {
	case *mcp.CallToolParamsRaw:
		r.Name = params.Name
		r.Arguments = params.Arguments
		r.Answers = params.InputResponses
		r.state = params.RequestState
	case *mcp.GetPromptParams:
		r.Name = params.Name
		r.Answers = params.InputResponses
		r.state = params.RequestState
		r.Arguments, _ = jsonv2.Marshal(params.Arguments, jsonv2.Deterministic(true))
	case *mcp.ReadResourceParams:
		r.Name = params.URI
		r.Answers = params.InputResponses
		r.state = params.RequestState
	case *mcp.CompleteParams:
		if params.Ref == nil {
			return nil, InvalidParams("ref is required")
		}
		r.Completion = params
		r.Name = params.Ref.Name
		return r, nil
	default:
		if !isList(method) {
			return nil, nil
		}
		if cursorOf(params) != "" {
			return nil, InvalidParams("every list has one page, so there is no such cursor")
		}
		return r, nil
	}
	r.Meta = sent.GetParams().GetMeta()
	r.Traceparent, _ = r.Meta["traceparent"].(string)
	r.Caller = &Caller{capabilities: capabilitiesOf(sent)}
	return r, nil
}

// listKinds has each kind of list by its method.
var listKinds = map[string]mcpclient.Kind{
	mcpclient.Tools.Method:     mcpclient.Tools,
	mcpclient.Prompts.Method:   mcpclient.Prompts,
	mcpclient.Resources.Method: mcpclient.Resources,
	mcpclient.Templates.Method: mcpclient.Templates,
}

func isList(method string) bool {
	_, found := listKinds[method]
	return found
}

// cursorOf returns the cursor of a list request. The SDK has a different type of params for each list, so it goes
// through JSON.
func cursorOf(params mcp.Params) string {
	var page struct {
		Cursor string `json:"cursor"`
	}
	encoded, _ := jsonv2.Marshal(params, sdkJSON)
	_ = jsonv2.Unmarshal(encoded, &page, sdkJSON)
	return page.Cursor
}

// InvalidParams returns the JSON-RPC error for a request whose params are wrong, such as one that names an unknown
// tool.
func InvalidParams(message string) error {
	return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: message}
}
