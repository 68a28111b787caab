package gateway

import (
	"crypto/tls"
	"net"
	"net/http"
	"time"

	"github.com/remit-gateway/remit/internal/secrets/seal"
	"github.com/remit-gateway/remit/internal/service"
	"github.com/remit-gateway/remit/internal/transport/consoleapi"
	"github.com/remit-gateway/remit/internal/transport/fair"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
	"github.com/remit-gateway/remit/internal/transport/probe"
	"github.com/remit-gateway/remit/internal/transport/sandbox"
	"github.com/remit-gateway/remit/internal/transport/signin"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/natsapi"
)

const (
	// MaxInFlight limits the requests that one route, or NATS, serves at once.
	MaxInFlight = edge.MaxInFlight
	// MaxAsking limits the commands of one kind that a gateway has in flight for one tenant.
	MaxAsking = edge.MaxTenantCommands
)

// Config is what the gateway needs from the process that runs it.
type Config struct {
	service.Platform

	// HTTP is the listener of the HTTP API. It speaks TLS unless TLS is nil.
	HTTP net.Listener
	TLS  *tls.Config
	// Agents is the NATS server that agents connect to, or nil for none.
	Agents *AgentServer
	// Console, if set, serves /console/.
	Console http.Handler
	// ConsoleSessions keeps the sessions of people who have used single sign-on, for all consoles.
	ConsoleSessions *consoleapi.Store
	// Passes opens the sealed passes with which the console acts for a person who has signed in.
	Passes seal.Sealer[string]

	// SignIn names the provider at which people sign in. Its Issuer is empty if they cannot.
	SignIn signin.Settings
	// PublicURL is the address at which people reach the gateway, with no slash at its end.
	PublicURL string
	// OAuthOffline is set if the gateway must not fetch the metadata documents of OAuth clients.
	OAuthOffline bool
	// SealKey seals what the gateway leaves with browsers and OAuth clients. All gateways have the same.
	SealKey [32]byte

	// AllStarted reports whether every service of this process has started. Until then /readyz fails.
	AllStarted func() bool
	// ShutdownPatience is how long requests in flight may go on after the gateway is told to stop.
	ShutdownPatience time.Duration

	// ModelDrain is how long a model's response is still read after its caller has gone, to learn its usage.
	ModelDrain time.Duration
	// ModelIdle is how long a model's provider may send nothing before the call times out.
	ModelIdle time.Duration
	// HoldWait is how long a model call waits for other calls to release their holds. It starts again whenever one of
	// its run's calls settles.
	HoldWait time.Duration

	// ApprovalHold is how long an MCP call or a hook waits while it is pending, unless its caller sends Remit-Wait.
	ApprovalHold time.Duration
	// MCPRecheck is how old an MCP server's list of tools may be when a call is checked against its pin.
	MCPRecheck time.Duration
	// MCPCommands returns the stdio MCP servers that the gateway starts, as the settings have them now. It may be nil.
	MCPCommands func() []mcpclient.Command
	// MCPHomes is the folder in which their home folders are kept.
	MCPHomes string
	// Protected lists the paths that those servers' sandboxes keep them from reading or changing.
	Protected sandbox.Protected
	// Definitions stores the definitions of MCP tools and prompts by their hashes.
	Definitions *mcpclient.Archive
	// PrivatePaths are the absolute paths of Remit's own data and keys. Hooks pass them to the policy's conditions,
	// which can then keep a coding agent out of them.
	PrivatePaths []string
	// MachineChecks, if set, returns the checks that `remit doctor` makes of this process's machine.
	MachineChecks func() []probe.Check
}

// AgentServer is the NATS server that agents connect to. The process that opens it also closes it.
type AgentServer = natsapi.Server

// ListenForAgents starts an AgentServer, which admits nobody until a gateway runs with it. It speaks TLS unless
// tlsConfig is nil.
func ListenForAgents(address string, tlsConfig *tls.Config, memory *fair.Memory) (*AgentServer, error) {
	return natsapi.Listen(address, tlsConfig, memory)
}
