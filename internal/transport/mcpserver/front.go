// Package mcpserver faces MCP clients of every revision, with the official SDK. It gives its handler each request
// in one form, and passes the handler's results on as they are.
package mcpserver

import (
	"context"
	"encoding/json"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit-gateway/remit/internal/transport/mcpclient"
)

// The methods that are handled, beside those of mcpclient's kinds of list.
const (
	CallTool     = "tools/call"
	GetPrompt    = "prompts/get"
	ReadResource = "resources/read"
	Complete     = "completion/complete"
)

// Request is a client's request.
type Request struct {
	Method string
	// Name is that of the tool or the prompt, or the resource's URI.
	Name      string
	Arguments json.RawMessage
	// Completion is set for Complete.
	Completion *mcp.CompleteParams
	// Answers are given ahead, to questions that the client expects.
	Answers     mcp.InputResponseMap
	Traceparent string
	// Meta is the request's _meta, for the methods that have a Caller.
	Meta map[string]any
	// SessionID is empty in the modern revision.
	SessionID string
	// Visit is nil unless the request came over HTTP.
	Visit *Visit
	// Caller is set for the methods that can take long.
	Caller *Caller

	state string
}

// Params gives the request's own for passing it on, under another name and with other arguments if need be.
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

// Handler answers with a JSON object, or with an error: a *jsonrpc.Error, to choose the code.
type Handler func(context.Context, *Request) (json.RawMessage, error)

// Front is an MCP server. It is safe for concurrent use.
type Front struct {
	handle Handler
	server *mcp.Server
	parked parking
	web    web
}

// New returns a front for a handler.
func New(handle Handler) *Front {
	f := &Front{handle: handle, parked: newParking()}
	f.server = f.newServer()
	f.web = f.newWeb()
	return f
}

func (f *Front) newServer() *mcp.Server {
	server := mcp.NewServer(mcpclient.Self, &mcp.ServerOptions{Capabilities: &mcp.ServerCapabilities{
		Tools: &mcp.ToolCapabilities{ListChanged: true}, Prompts: &mcp.PromptCapabilities{ListChanged: true},
		Resources: &mcp.ResourceCapabilities{ListChanged: true}, Completions: new(mcp.CompletionCapabilities),
		Logging: new(mcp.LoggingCapabilities), //nolint:staticcheck // servers still log
	}})
	server.AddReceivingMiddleware(f.intercept)
	return server
}

// Changed tells clients to list again. The SDK does so when something is added, and nothing that it holds is ever listed.
func (f *Front) Changed() {
	const name = "unlisted"
	f.server.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)}, nil)
	f.server.AddPrompt(&mcp.Prompt{Name: name}, nil)
	f.server.AddResource(&mcp.Resource{Name: name, URI: "remit:" + name}, nil)
}

// sdkRequest is what every request to a server has.
type sdkRequest interface {
	mcp.Request
	ProtocolVersion() string
	ClientCapabilities() *mcp.ClientCapabilities
}

func (f *Front) intercept(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, received mcp.Request) (mcp.Result, error) {
		sent, _ := received.(sdkRequest)
		request, err := read(method, sent)
		if err != nil {
			return nil, err
		} else if request == nil {
			f.web.sessions.note(method, received)
			return next(ctx, method, received)
		}
		isModern := sent.ProtocolVersion() >= mcpclient.ModernRevision
		var answer json.RawMessage
		switch {
		case request.Caller == nil:
			answer, err = f.handle(ctx, request)
		case isModern:
			answer, err = f.parked.run(ctx, request, sent, f.handle)
		default:
			request.Caller.attach(ctx, sent)
			answer, err = f.handle(ctx, request)
		}
		if err != nil {
			return nil, err
		}
		return newResult(method, answer, isModern)
	}
}

// read returns nil for what the SDK answers itself.
func read(method string, sent sdkRequest) (*Request, error) {
	r := &Request{Method: method, SessionID: sent.GetSession().ID(), Visit: visitOf(sent)}
	switch params := sent.GetParams().(type) {
	case *mcp.CallToolParamsRaw:
		r.Name, r.Arguments, r.Answers, r.state = params.Name, params.Arguments, params.InputResponses, params.RequestState
	case *mcp.GetPromptParams:
		r.Name, r.Answers, r.state = params.Name, params.InputResponses, params.RequestState
		r.Arguments, _ = jsonv2.Marshal(params.Arguments, jsonv2.Deterministic(true))
	case *mcp.ReadResourceParams:
		r.Name, r.Answers, r.state = params.URI, params.InputResponses, params.RequestState
	case *mcp.CompleteParams:
		if r.Completion = params; params.Ref == nil {
			return nil, InvalidParams("ref is required")
		}
		r.Name = params.Ref.Name
		return r, nil
	default:
		if !isList(method) {
			return nil, nil
		} else if cursorOf(params) != "" {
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
	mcpclient.Tools.Method: mcpclient.Tools, mcpclient.Prompts.Method: mcpclient.Prompts,
	mcpclient.Resources.Method: mcpclient.Resources, mcpclient.Templates.Method: mcpclient.Templates,
}

func isList(method string) bool {
	_, found := listKinds[method]
	return found
}

func cursorOf(params mcp.Params) string {
	var page struct {
		Cursor string `json:"cursor"`
	}
	encoded, _ := json.Marshal(params)
	_ = json.Unmarshal(encoded, &page) // the SDK has read it
	return page.Cursor
}

// InvalidParams is the error for a request that names nothing known.
func InvalidParams(message string) error {
	return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: message}
}
