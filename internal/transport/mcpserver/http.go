package mcpserver

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit-gateway/remit/internal/transport/fair"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
)

// SessionIdleTimeout is how long a legacy session lasts without a request.
//
//remit:limit MCP and hooks | duration | The time that an MCP client's session is idle | The session ends
const SessionIdleTimeout = 24 * time.Hour

// keyCheckInterval is how often a stream that only listens checks its key.
const keyCheckInterval = 3 * time.Second

// HTTPRequest is one HTTP request to the MCP endpoint, from a key that the gateway has authenticated.
type HTTPRequest struct {
	// The request's context ends when the client disconnects.
	*http.Request
	KeyID, Tenant string
	// Claim accounts for the request's memory.
	Claim *fair.Claim
	// Body is the request's body, which the gateway has already read.
	Body []byte
	// MirroredSchema returns a tool's input schema if that asks for arguments to be copied into headers, and otherwise
	// nil.
	MirroredSchema func(tool string) json.RawMessage
	// Stopping is closed when the gateway shuts down. That ends the streams which only listen for notifications.
	Stopping <-chan struct{}
	// HasKeyEnded, if set, reports whether the key has been revoked or has expired, which also ends those streams.
	HasKeyEnded func() bool

	// sdk is the SDK's server that handles this request.
	sdk *mcp.Server
}

// httpRequestKey is the context key under which the SDK's HTTP handlers find the HTTPRequest.
type httpRequestKey struct{}

// httpRequestOf returns the HTTP request that carried one of the SDK's requests, or nil if it came over stdio.
func httpRequestOf(sent mcp.Request) *HTTPRequest {
	if extra := sent.GetExtra(); extra != nil && extra.TokenInfo != nil {
		incoming, _ := extra.TokenInfo.Extra["request"].(*HTTPRequest)
		return incoming
	}
	return nil
}

// httpHandlers has two of the SDK's handlers, because one handler serves either the modern revision or sessions, not both.
type httpHandlers struct {
	stateless, stateful http.Handler
	sessions            *sessions
}

func newHTTPHandlers() httpHandlers {
	fromContext := func(r *http.Request) *HTTPRequest {
		incoming, _ := r.Context().Value(httpRequestKey{}).(*HTTPRequest)
		return incoming
	}
	// The gateway has already checked the key. The SDK uses the token's info to bind a session to that key, and it is
	// also the only way to carry a value from an HTTP request to the middleware.
	identify := auth.RequireBearerToken(func(_ context.Context, _ string, r *http.Request) (*auth.TokenInfo, error) {
		return &auth.TokenInfo{UserID: fromContext(r).KeyID, Extra: map[string]any{"request": fromContext(r)}}, nil
	}, &auth.RequireBearerTokenOptions{AllowMissingExpiration: true})
	serverFor := func(r *http.Request) *mcp.Server { return fromContext(r).sdk }
	handler := func(stateless bool) http.Handler {
		return identify(mcp.NewStreamableHTTPHandler(serverFor, &mcp.StreamableHTTPOptions{
			Stateless:                    stateless,
			PropagateRequestCancellation: true,
			SessionTimeout:               SessionIdleTimeout,
			MaxRequestBodyBytes:          -1, // The gateway has limited the body.
			// The SDK's protection would reject a reverse proxy on the same host. Serve checks the origin in its place.
			DisableLocalhostProtection: true,
		}))
	}
	return httpHandlers{stateless: handler(true), stateful: handler(false), sessions: newSessions()}
}

// envelope is the part of a message that decides how it is routed.
type envelope struct {
	Method string `json:"method"`
	Params struct {
		Name jsontext.Value `json:"name"`
	} `json:"params"`
}

// Serve answers one request to the MCP endpoint.
func (s *Server) Serve(w http.ResponseWriter, incoming *HTTPRequest) {
	reject := func(status int, code int64, reason string) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = w.Write(errorResponse(incoming.Body, code, reason))
	}
	if !isLocalOrigin(incoming.Header.Get("Origin")) {
		reject(http.StatusForbidden, jsonrpc.CodeInvalidRequest, "a web page of another host cannot use this endpoint")
		return
	}
	var message envelope
	if incoming.Method == http.MethodPost {
		body, err := readMessage(incoming.Body)
		if err == nil && jsonv2.Unmarshal(body, &message) != nil {
			err = errMalformed
		}
		if err != nil {
			reject(http.StatusBadRequest, codeOf(err), err.Error())
			return
		}
		incoming.Body = body
	}
	if message.Method == "initialize" && s.http.sessions.atLimit() {
		reject(http.StatusTooManyRequests, jsonrpc.CodeInternalError, "too many sessions are open")
		return
	}
	s.passToSDK(w, incoming, &message)
}

// passToSDK gives a checked request to the SDK's handler for its revision.
func (s *Server) passToSDK(w http.ResponseWriter, incoming *HTTPRequest, message *envelope) {
	ctx, cancel := context.WithCancel(context.WithValue(incoming.Context(), httpRequestKey{}, incoming))
	defer cancel()
	if incoming.Method == http.MethodGet || message.Method == "subscriptions/listen" {
		go incoming.endStream(ctx, cancel)
	}
	isModern := incoming.Header.Get("Mcp-Protocol-Version") >= mcpclient.ModernRevision
	incoming.sdk = s.sdk
	var tool string
	if isModern && message.Method == CallTool && jsonv2.Unmarshal(message.Params.Name, &tool) == nil {
		if schema := incoming.MirroredSchema(tool); schema != nil {
			incoming.sdk = s.serverCheckingHeaders(tool, schema)
		}
	}

	bodyBytes := len(incoming.Body)
	request := incoming.WithContext(ctx)
	request.Body = io.NopCloser(bytes.NewReader(incoming.Body))
	incoming.Body = nil // A session can keep the request for long, and must not keep the body with it.
	out := negotiateFormat(w, request)

	usesSession := !isModern && (message.Method == "initialize" || incoming.Header.Get("Mcp-Session-Id") != "")
	if !usesSession {
		s.http.stateless.ServeHTTP(out, request)
		return
	}
	s.http.stateful.ServeHTTP(out, request)
	if incoming.Method == http.MethodPost && bodyBytes > maxRetainedMessageBytes {
		s.http.releaseLastMessage(request, w.Header())
	}
}

// endStream cancels a stream that only listens, once the gateway stops or the key ends. A key that is renewed in time
// keeps its streams. A session outlasts them, so a client that renews late carries on with it.
func (r *HTTPRequest) endStream(ctx context.Context, cancel context.CancelFunc) {
	defer cancel()
	ticks := time.Tick(keyCheckInterval)
	for r.HasKeyEnded == nil || !r.HasKeyEnded() {
		select {
		case <-ticks:
		case <-r.Stopping:
			return
		case <-ctx.Done():
			return
		}
	}
}

// negotiateFormat returns the writer for a response in a format that the client accepts. It also replaces the request's
// Accept header, because the SDK requires both formats to be listed, whichever it will send.
func negotiateFormat(w http.ResponseWriter, request *http.Request) http.ResponseWriter {
	canStream := acceptsStream(request.Header)
	isPost := request.Method == http.MethodPost
	if canStream || isPost {
		request.Header = request.Header.Clone()
		request.Header.Set("Accept", "application/json, text/event-stream")
	}
	if isPost && !canStream {
		return &jsonWriter{ResponseWriter: w}
	}
	return w
}

// serverCheckingHeaders returns an SDK server that knows one tool's schema, so that the SDK checks that the request's
// headers agree with its arguments.
func (s *Server) serverCheckingHeaders(tool string, schema json.RawMessage) (server *mcp.Server) {
	defer func() { _ = recover() }() // AddTool panics on an invalid schema. No client sends headers for one, so none are checked.
	server = s.newSDKServer()
	server.AddTool(&mcp.Tool{Name: tool, InputSchema: schema}, nil)
	return server
}

// isLocalOrigin reports whether a request comes from no web page, or from one on the loopback address. It does not
// compare the origin with the Host header, because in a DNS rebinding attack the page controls both.
func isLocalOrigin(origin string) bool {
	parsed, err := url.Parse(origin)
	return origin == "" || (err == nil && (parsed.Hostname() == "localhost" || net.ParseIP(parsed.Hostname()).IsLoopback()))
}
