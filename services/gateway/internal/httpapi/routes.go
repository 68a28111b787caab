package httpapi

import (
	"slices"

	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/fair"
	"github.com/remit-gateway/remit/services/gateway/internal/connections"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

// Config is what the API needs.
type Config struct {
	Registry *edge.Registry
	Client   *edge.Client
	// Connections lists and ends people's connections to MCP servers.
	Connections *connections.Manager
	// Bus tells the status routes which instances are running. Commands go through Client.
	Bus *bus.Bus
	// Log is read for exports and for the status.
	Log *journal.Journal
	// AllStarted reports whether every service of this process has started.
	AllStarted func() bool
	// AfterRevoke, if set, is called once Registry has seen a key's revocation, and before the operator is answered.
	AfterRevoke func()
}

// API holds the handlers of the HTTP API.
type API struct {
	Config
	// imports counts the statements that are being imported.
	imports fair.Pool
}

// New returns the API.
func New(config Config) *API {
	return &API{Config: config, imports: fair.Pool{Limit: maxImports}}
}

// Routes declares every operation of the API.
func (a *API) Routes() []router.Route {
	return slices.Concat(
		a.intentRoutes(),
		a.approvalRoutes(),
		a.runRoutes(),
		a.costRoutes(),
		a.policyRoutes(), a.observeRoutes(),
		a.keyRoutes(), a.delegationRoutes(),
		a.freezeRoutes(),
		a.accessRoutes(),
		a.connectionRoutes(),
		a.spendingRoutes(),
		a.settlementRoutes(),
		a.closingRoutes(),
		a.analyticsRoutes(),
		a.logRoutes(),
		a.statusRoutes(),
	)
}

// forward returns the handler of an operation that is one command. It reads the command's input from the request,
// sends the command, and responds with the reply's JSON as the service encoded it.
func forward[Input, Reply any](
	client *edge.Client, command bus.Command[commands.By[Input], Reply], read func(*router.Exchange) (Input, error),
) router.Handler {
	var zero Reply
	return router.Handler{Reply: zero, Serve: func(x *router.Exchange) error {
		input, err := read(x)
		if err != nil {
			return err
		}
		reply, err := edge.SendRaw(x.Context(), client, x.KeyID, command, input)
		if err != nil {
			return err
		}
		x.Respond(router.MediaJSON, reply)
		return nil
	}}
}

// paged returns the query parameters of a list: its own filters, and those that readPage reads.
func paged(filters ...string) []string {
	return append(filters, "limit", "cursor", "tenant")
}
