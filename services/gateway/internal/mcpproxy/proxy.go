package mcpproxy

import (
	"context"
	"encoding/json"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
	"github.com/remit-gateway/remit/internal/transport/mcpserver"
	"github.com/remit-gateway/remit/internal/transport/sandbox"
	"github.com/remit-gateway/remit/services/gateway/internal/connections"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

// DefinitionStore keeps the definitions of tools and prompts by their hashes, so that a pinned one can be shown while
// its server is down or after it has changed. *mcpclient.Archive implements it.
type DefinitionStore interface {
	Keep(ctx context.Context, definition *mcpclient.Definition)
	// Find returns nil for an unknown hash.
	Find(ctx context.Context, hash string) json.RawMessage
}

// Config is what the proxy needs.
type Config struct {
	Registry    *edge.Registry
	Client      *edge.Client
	Definitions DefinitionStore
	Connections *connections.Manager
	// Getenv reads the variables that hold the credentials of tools and servers.
	Getenv func(variable string) string
	// Stopping is closed when the gateway is told to stop.
	Stopping <-chan struct{}

	// DefaultWait is how long an MCP call waits while it is pending, unless it has the header Remit-Wait.
	DefaultWait time.Duration
	// MaxListAge is how old a server's list may be when a call is checked against its pin.
	MaxListAge time.Duration
	// Commands returns the stdio servers as the settings have them now. It may be nil.
	Commands func() []mcpclient.Command
	// Homes is the folder in which their home folders are kept, and Protected is what their sandboxes keep from them.
	Homes     string
	Protected sandbox.Protected
	// WriteProblem, if set, writes the errors of /mcp, so that a 401 can say where to sign in.
	WriteProblem func(http.ResponseWriter, *http.Request, *api.Problem)
}

// Proxy serves /mcp and /v1/calls. Its sessions and results live only in this gateway's memory.
type Proxy struct {
	Config
	// server speaks MCP to the clients, and calls handleMCP.
	server        *mcpserver.Server
	upstreams     *upstreamPool
	results       resultCache
	conversations conversations
	// hasListedUnseen is set once a client has been shown a tool by describeUnseen.
	hasListedUnseen atomic.Bool
}

// New returns a proxy. Its owner must run Maintain beside it, and call Close at the end.
func New(config Config) *Proxy {
	p := &Proxy{Config: config, results: newResultCache(), conversations: newConversations()}
	p.server = mcpserver.New(p.handleMCP)
	p.upstreams = &upstreamPool{
		load:      config.Commands,
		homes:     config.Homes,
		protected: config.Protected,
		getenv:    config.Getenv,
		onChange:  p.server.Changed,
		open:      map[upstreamKey]*upstream{},
	}
	p.upstreams.reload()
	return p
}

// Close ends every session with an upstream, and stops the processes of stdio servers.
func (p *Proxy) Close() { p.upstreams.closeAll() }

// Routes declares the proxy's operations.
func (p *Proxy) Routes() []router.Route {
	mcp := router.Handler{Media: "text/event-stream", Serve: p.serveMCP}
	return []router.Route{
		{
			Pattern: "POST /v1/calls",
			Name:    "call",
			Summary: "Ask for a call and, if it is allowed, have Remit make it, at most once.",
			Query:   []string{"wait"},
			Body:    api.Intent{},
			Handler: router.JSON(p.serveCall),
		},
		{
			Pattern:      "POST /mcp",
			Name:         "mcp",
			Summary:      "Send an MCP message, over Streamable HTTP.",
			MaxInFlight:  edge.MaxWaiting,
			Audience:     api.AudienceMCP,
			WriteProblem: p.WriteProblem,
			Handler:      mcp,
		},
		{
			Pattern:      "GET /mcp",
			Name:         "mcpListen",
			Summary:      "Listen to an MCP session of the older revisions.",
			MaxInFlight:  edge.MaxWaiting,
			Audience:     api.AudienceMCP,
			WriteProblem: p.WriteProblem,
			Handler:      mcp,
		},
		{
			Pattern:      "DELETE /mcp",
			Name:         "mcpEnd",
			Summary:      "End an MCP session of the older revisions.",
			MaxInFlight:  edge.MaxWaiting,
			Audience:     api.AudienceMCP,
			WriteProblem: p.WriteProblem,
			Handler:      mcp,
		},
		{
			Pattern: "GET /v1/mcp-servers/{id}/tools",
			Name:    "reviewMCPServer",
			Summary: "Ask an MCP server what it offers. Needs admin:policy and no tenant.",
			Query:   []string{"tenant"},
			Handler: router.JSON(p.serveReview),
		},
		{
			Pattern: "GET /v1/connection-links",
			Name:    "listConnectionLinks",
			Summary: "List the links at which the key's user can connect their accounts at MCP servers.",
			Handler: router.JSON(p.serveLinks),
		},
	}
}
