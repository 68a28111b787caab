package mcpserver

import (
	"context"
	"encoding/json"

	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit-gateway/remit/internal/transport/mcpclient"
)

// sdkJSON are the options for encoding and decoding the SDK's types, which are written for encoding/json.
var sdkJSON = jsonv1.DefaultOptionsV1()

// Handler returns the result of a request as a JSON object. To choose an error's code, it returns a *jsonrpc.Error.
type Handler func(context.Context, *Request) (json.RawMessage, error)

// Server is an MCP server that passes requests to a Handler. It is safe for concurrent use.
type Server struct {
	handle    Handler
	sdk       *mcp.Server
	suspended suspendedCalls
	http      httpHandlers
}

// New returns a server for a handler.
func New(handle Handler) *Server {
	s := &Server{handle: handle, suspended: suspendedCalls{byState: map[string]*modernCall{}}, http: newHTTPHandlers()}
	s.sdk = s.newSDKServer()
	return s
}

func (s *Server) newSDKServer() *mcp.Server {
	server := mcp.NewServer(mcpclient.Self, &mcp.ServerOptions{Capabilities: &mcp.ServerCapabilities{
		Tools:       &mcp.ToolCapabilities{ListChanged: true},
		Prompts:     &mcp.PromptCapabilities{ListChanged: true},
		Resources:   &mcp.ResourceCapabilities{ListChanged: true},
		Completions: new(mcp.CompletionCapabilities),
		Logging:     new(mcp.LoggingCapabilities), //nolint:staticcheck // servers still log
	}})
	server.AddReceivingMiddleware(s.intercept)
	return server
}

// Changed notifies clients that the lists have changed. The SDK sends those notifications only when an item is added,
// so this adds placeholders. No client sees them, because the handler answers every list request.
func (s *Server) Changed() {
	const name = "unlisted"
	s.sdk.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)}, nil)
	s.sdk.AddPrompt(&mcp.Prompt{Name: name}, nil)
	s.sdk.AddResource(&mcp.Resource{Name: name, URI: "remit:" + name}, nil)
}

// sdkRequest is the interface that all of the SDK's requests to a server implement.
type sdkRequest interface {
	mcp.Request
	ProtocolVersion() string
	ClientCapabilities() *mcp.ClientCapabilities
}

// intercept is the SDK middleware that diverts requests to the handler.
func (s *Server) intercept(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, received mcp.Request) (mcp.Result, error) {
		sent, _ := received.(sdkRequest)
		request, err := readRequest(method, sent)
		if err != nil {
			return nil, err
		}
		if request == nil {
			s.http.sessions.track(method, received)
			return next(ctx, method, received)
		}
		isModern := sent.ProtocolVersion() >= mcpclient.ModernRevision
		var result json.RawMessage
		switch {
		case request.Caller == nil:
			result, err = s.handle(ctx, request)
		case isModern:
			result, err = s.suspended.run(ctx, request, sent, s.handle)
		default:
			request.Caller.attach(ctx, sent)
			result, err = s.handle(ctx, request)
		}
		if err != nil {
			return nil, err
		}
		return newResult(method, result, isModern)
	}
}
