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

// SessionIdle is how long a session of the older revisions lasts without a request.
const SessionIdle = 24 * time.Hour

// Visit is one HTTP request, from a known key.
type Visit struct {
	// Request's context ends when the client has gone.
	*http.Request
	KeyID, Tenant string
	// Claim is the request's memory.
	Claim *fair.Claim
	// Body has been read from the request.
	Body []byte
	// MirroredSchema gives a tool's schema if it wants arguments in headers, and otherwise nil.
	MirroredSchema func(tool string) json.RawMessage
	// Stopping is closed when streams that only listen must end.
	Stopping <-chan struct{}

	server *mcp.Server
}

type visitKey struct{}

func visitOf(sent mcp.Request) *Visit {
	if extra := sent.GetExtra(); extra != nil && extra.TokenInfo != nil {
		visit, _ := extra.TokenInfo.Extra["visit"].(*Visit)
		return visit
	}
	return nil
}

// web has two of the SDK's handlers, since one serves either the modern revision or sessions.
type web struct {
	stateless, stateful http.Handler
	sessions            *sessions
}

func (f *Front) newWeb() web {
	visiting := func(r *http.Request) *Visit {
		visit, _ := r.Context().Value(visitKey{}).(*Visit)
		return visit
	}
	// Token info is how the SDK binds a session to its key, and takes a request's own values to the handler.
	identify := auth.RequireBearerToken(func(_ context.Context, _ string, r *http.Request) (*auth.TokenInfo, error) {
		return &auth.TokenInfo{UserID: visiting(r).KeyID, Extra: map[string]any{"visit": visiting(r)}}, nil
	}, &auth.RequireBearerTokenOptions{AllowMissingExpiration: true})
	handler := func(stateless bool) http.Handler {
		return identify(mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server { return visiting(r).server }, &mcp.StreamableHTTPOptions{
			Stateless: stateless, PropagateRequestCancellation: true, SessionTimeout: SessionIdle, MaxRequestBodyBytes: -1,
			DisableLocalhostProtection: true, // it would refuse a proxy on the same host; Serve checks the origin
		}))
	}
	return web{handler(true), handler(false), newSessions()}
}

// Serve answers a request to the MCP endpoint.
func (f *Front) Serve(w http.ResponseWriter, visit *Visit) {
	var message struct {
		Method string `json:"method"`
		Params struct {
			Name jsontext.Value `json:"name"`
		} `json:"params"`
	}
	refuse := func(status int, code int64, reason string) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = w.Write(refusalOf(visit.Body, code, reason))
	}
	if !isOwnOrigin(visit.Header.Get("Origin")) {
		refuse(http.StatusForbidden, jsonrpc.CodeInvalidRequest, "a web page of another host cannot use this endpoint")
		return
	}
	if visit.Method == http.MethodPost {
		body, err := readMessage(visit.Body)
		if err == nil && jsonv2.Unmarshal(body, &message) != nil {
			err = errMalformed
		}
		if err != nil {
			refuse(http.StatusBadRequest, codeOf(err), err.Error())
			return
		}
		visit.Body = body
	}
	if message.Method == "initialize" && f.web.sessions.areFull() {
		refuse(http.StatusTooManyRequests, jsonrpc.CodeInternalError, "too many sessions are open")
		return
	}

	ctx, cancel := context.WithCancel(context.WithValue(visit.Context(), visitKey{}, visit))
	defer cancel()
	if visit.Method == http.MethodGet || message.Method == "subscriptions/listen" {
		go func() {
			select {
			case <-visit.Stopping:
				cancel()
			case <-ctx.Done():
			}
		}()
	}
	isModern := visit.Header.Get("Mcp-Protocol-Version") >= mcpclient.ModernRevision
	var tool string
	if visit.server = f.server; isModern && message.Method == CallTool && jsonv2.Unmarshal(message.Params.Name, &tool) == nil {
		if schema := visit.MirroredSchema(tool); schema != nil {
			visit.server = f.checkingHeaders(tool, schema)
		}
	}
	request, size := visit.WithContext(ctx), len(visit.Body)
	request.Body, visit.Body = io.NopCloser(bytes.NewReader(visit.Body)), nil
	out := w
	takesStream := acceptsStream(request.Header)
	if !takesStream && visit.Method == http.MethodPost {
		out = &jsonWriter{ResponseWriter: out}
	}
	if takesStream || visit.Method == http.MethodPost { // the SDK wants both named, whichever it will send
		request.Header = request.Header.Clone()
		request.Header.Set("Accept", "application/json, text/event-stream")
	}
	if !isModern && (message.Method == "initialize" || visit.Header.Get("Mcp-Session-Id") != "") {
		f.web.stateful.ServeHTTP(out, request)
		if visit.Method == http.MethodPost && size > maxKeptMessageBytes {
			f.web.displace(request, w.Header())
		}
	} else {
		f.web.stateless.ServeHTTP(out, request)
	}
}

// checkingHeaders returns a server that knows one tool, so that the SDK compares its headers with its arguments.
func (f *Front) checkingHeaders(tool string, schema json.RawMessage) (server *mcp.Server) {
	defer func() { _ = recover() }() // the SDK panics at a schema that no client would mirror
	server = f.newServer()
	server.AddTool(&mcp.Tool{Name: tool, InputSchema: schema}, nil)
	return server
}

// isOwnOrigin does not compare with the Host header, which a page that has rebound its name controls too.
func isOwnOrigin(origin string) bool {
	parsed, err := url.Parse(origin)
	return origin == "" || (err == nil && (parsed.Hostname() == "localhost" || net.ParseIP(parsed.Hostname()).IsLoopback()))
}
