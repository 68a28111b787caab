package fakes

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const mcpRevision = "2025-11-25"

// MCP is an MCP server that speaks only revision 2025-11-25. Its script can make it misbehave.
type MCP struct {
	*httptest.Server

	mu       sync.Mutex
	script   MCPScript
	sessions map[string]bool
	streams  []chan string
	requests []MCPRequest
}

// MCPScript is what the server offers, and how it behaves.
type MCPScript struct {
	Version string
	// Tools are definitions, each sent as it is written.
	Tools    []string
	PageSize int
	// Cycles makes the last page of tools point back to the second.
	Cycles bool
	// Down fails every request.
	Down bool
	// Respond writes the response to a tool call. If it is nil, the result's text is the call's arguments.
	Respond func(w http.ResponseWriter, call MCPRequest)
}

// MCPRequest is a message that the server has accepted.
type MCPRequest struct {
	Header http.Header     `json:"-"`
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params struct {
		Name, Cursor string
		Arguments    json.RawMessage
		Meta         map[string]json.RawMessage `json:"_meta"`
	} `json:"params"`
	Result json.RawMessage `json:"result"`
	Error  json.RawMessage `json:"error"`
}

// Reply ends the request's stream with a result.
func (r MCPRequest) Reply(w http.ResponseWriter, result string) {
	Stream(w, fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, r.ID, result))
}

// Stream sends a message on a request's stream, as it is written.
func Stream(w http.ResponseWriter, message string) {
	fmt.Fprintf(w, "data: %s\n\n", message)
	_ = http.NewResponseController(w).Flush()
}

// NewMCP starts a server.
func NewMCP(script MCPScript) *MCP {
	m := &MCP{script: script, sessions: map[string]bool{}}
	m.Server = httptest.NewServer(m)
	return m
}

// Change edits the script without notifying any client.
func (m *MCP) Change(change func(*MCPScript)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.script)
}

// Announce notifies clients that the tools have changed, and reports whether any client is listening.
func (m *MCP) Announce() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, stream := range m.streams {
		stream <- `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`
	}
	return len(m.streams) > 0
}

// Restart forgets every session.
func (m *MCP) Restart() {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.sessions)
}

// Received returns the accepted messages that have this method, or all of them for "*".
func (m *MCP) Received(method string) []MCPRequest {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(m.requests), func(r MCPRequest) bool { return method != "*" && r.Method != method })
}

func (m *MCP) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request := MCPRequest{Header: r.Header}
	body, _ := io.ReadAll(r.Body)
	malformed := r.Method == http.MethodPost && json.Unmarshal(body, &request) != nil
	session := r.Header.Get("Mcp-Session-Id")
	status := 0
	m.mu.Lock()
	script := m.script
	switch {
	case script.Down:
		status = http.StatusServiceUnavailable
	case malformed || !strings.Contains(r.Header.Get("Accept"), "text/event-stream") ||
		strings.Contains(string(body), "io.modelcontextprotocol/"):
		status = http.StatusBadRequest
	case request.Method == "initialize":
		session = rand.Text()
		m.sessions[session] = true
	case !m.sessions[session]:
		status = http.StatusNotFound
	case r.Method == http.MethodDelete:
		delete(m.sessions, session)
		status = http.StatusNoContent
	case r.Header.Get("Mcp-Protocol-Version") != mcpRevision:
		status = http.StatusBadRequest
	}
	if status == 0 && r.Method == http.MethodPost {
		m.requests = append(m.requests, request)
		if request.ID == nil || request.Method == "" {
			status = http.StatusAccepted
		}
	}
	m.mu.Unlock()
	if status != 0 {
		w.WriteHeader(status)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	switch {
	case r.Method == http.MethodGet:
		m.stream(w, r)
	case request.Method == "initialize":
		w.Header().Set("Mcp-Session-Id", session)
		request.Reply(w,
			fmt.Sprintf(`{"protocolVersion":%q,"capabilities":{"tools":{"listChanged":true}},"serverInfo":{"name":"fake","version":%q}}`,
				mcpRevision, script.Version))
	case request.Method == "tools/list":
		Stream(w, `{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"listing"}}`)
		request.Reply(w, script.page(request.Params.Cursor))
	case request.Method != "tools/call":
		Stream(w, fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"no such method"}}`, request.ID))
	case script.Respond != nil:
		script.Respond(w, request)
	default:
		request.Reply(w, fmt.Sprintf(`{"content":[{"type":"text","text":%q}]}`, request.Params.Arguments))
	}
}

func (s *MCPScript) page(cursor string) string {
	from, _ := strconv.Atoi(cursor)
	to := min(from+cmp.Or(s.PageSize, len(s.Tools)), len(s.Tools))
	next := ""
	if to < len(s.Tools) {
		next = fmt.Sprintf(`,"nextCursor":"%d"`, to)
	} else if s.Cycles {
		next = fmt.Sprintf(`,"nextCursor":"%d"`, s.PageSize)
	}
	return `{"tools":[` + strings.Join(s.Tools[from:to], ",") + "]" + next + "}"
}

func (m *MCP) stream(w http.ResponseWriter, r *http.Request) {
	stream := make(chan string, 100)
	_ = http.NewResponseController(w).Flush()
	m.Change(func(*MCPScript) { m.streams = append(m.streams, stream) })
	defer m.Change(func(*MCPScript) {
		m.streams = slices.DeleteFunc(m.streams, func(other chan string) bool { return other == stream })
	})
	for {
		select {
		case message := <-stream:
			Stream(w, message)
		case <-r.Context().Done():
			return
		}
	}
}
