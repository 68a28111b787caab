package hooks

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/ttlcache"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

const (
	// maxBodyBytes limits a hook's body. After a call, that includes the tool's entire output.
	//remit:limit MCP and hooks | bytes | The body of a hook
	maxBodyBytes = 32 << 20
	// maxArgumentsMemory is more than arguments.Memory gives for any text of edge.MaxBodyBytes.
	maxArgumentsMemory = 100 << 20

	// intentIDLifetime and maxIntentIDs limit how long, and how many, entries are kept in Handler.intentIDs.
	intentIDLifetime = 24 * time.Hour
	maxIntentIDs     = 100_000
)

// MCPProxy is told about hooks for the tools that Remit itself serves at /mcp. *mcpproxy.Proxy implements it.
type MCPProxy interface {
	// ExpectCall reports whether the caller is offered a tool of this name. If so, the call will be judged when it
	// arrives at /mcp, and the proxy remembers its run until then.
	ExpectCall(ctx context.Context, keyID string, caller *api.Intent, toolUseID, name string, arguments json.RawMessage) bool
}

// Config is what the handler needs.
type Config struct {
	Registry *edge.Registry
	Client   *edge.Client
	MCP      MCPProxy
	// DefaultWait is how long a hook waits while its call is pending, unless it has the header Remit-Wait.
	DefaultWait time.Duration
	// PrivatePaths are the paths of Remit's own data and keys, which are added to each call's arguments.
	PrivatePaths []string
}

// Handler serves the hooks of all clients.
type Handler struct {
	Config
	// intentIDs maps a tool use id to the intent under which its call was allowed, for calls that have had to wait.
	// A repeated call has a new tool use id but joins the first one's intent, and its completion must name that intent.
	intentIDs *ttlcache.Map[events.IntentKey, string]
}

// New returns a handler.
func New(config Config) *Handler {
	return &Handler{Config: config, intentIDs: ttlcache.New[events.IntentKey, string](intentIDLifetime, maxIntentIDs)}
}

// Routes declares one route for each client.
func (h *Handler) Routes() (routes []router.Route) {
	for _, c := range clients {
		routes = append(routes, router.Route{
			Pattern:      "POST /hooks/" + c.name,
			Name:         c.name + "Hook",
			Summary:      "Receive a hook from " + c.title + ". Any failure before a tool call is answered as a denial, with status 200.",
			MaxInFlight:  edge.MaxWaiting,
			WriteProblem: writeProblemAsDenial,
			Handler:      router.Handler{Media: router.MediaJSON, Serve: func(x *router.Exchange) error { return h.serve(x, c) }},
		})
	}
	return routes
}

// serve handles one hook. An event that Remit does not act on gets the empty answer.
func (h *Handler) serve(x *router.Exchange, c client) error {
	body, err := x.ReadBody(maxBodyBytes, hookMemory)
	if err != nil {
		return err
	}
	in, err := readHook(body)
	if err != nil {
		return err
	}
	var reply *answer
	var would *api.Would
	switch in.event {
	case preToolUse:
		reply, would, err = h.beforeCall(x, c, in)
		if err != nil {
			return err
		}
	case postToolUse, postToolUseFailure:
		if err := h.afterCall(x, in); err != nil {
			// The call has run, so there is nothing to deny. This is the one case that gets an ordinary problem.
			router.WriteProblem(x.Writer, bus.ProblemOf(x.Route.Pattern, err))
			return nil
		}
	}
	writeAnswer(x.Writer, reply, would)
	return nil
}

// hookMemory estimates the memory of handling a hook. Only the arguments are parsed into values, so however large the
// body is, that part is capped.
func hookMemory(body []byte) int {
	const copies = 3
	return copies*len(body) + min(arguments.Memory(body), maxArgumentsMemory)
}

// beforeCall asks for a tool call, and waits while it is pending. The answer is nil if the call may run as it is.
// The Would is set if the call may run only because it is observed.
func (h *Handler) beforeCall(x *router.Exchange, c client, in *hook) (*answer, *api.Would, error) {
	ctx := x.Context()
	caller := h.Registry.Caller(x.Header, x.KeyID, in.sessionID)
	err := cmp.Or(ident.Require("tool_name", in.toolName), ident.Require("tool_use_id", in.toolUseID), ident.Check("the run", caller.RunID))
	if err != nil {
		return nil, nil, err
	}
	mcpName := c.mcpName(x.Header, in.toolName)
	if mcpName != "" && h.MCP.ExpectCall(ctx, x.KeyID, &caller.Intent, in.toolUseID, mcpName, edge.EncodeMembers(in.toolInput)) {
		return nil, nil, nil // the call is judged at /mcp
	}

	private, err := privatePaths(h.PrivatePaths, x.Header)
	if err != nil {
		return nil, nil, err
	}
	toolUse := events.IntentKey{KeyID: x.KeyID, IntentID: in.toolUseID}
	earlierIntentID, allowedBefore := h.intentIDs.Get(toolUse)
	call := &edge.ToolCall{KeyID: x.KeyID, Intent: caller}
	call.Intent.IntentID = cmp.Or(earlierIntentID, in.toolUseID)
	call.Intent.Tool = c.name + "." + in.toolName
	call.Intent.Arguments = withContext(in.toolInput, callContext{Cwd: in.cwd, PrivatePaths: private})
	call.Intent.Repeats.Join = true
	call.ExtractAnswer()
	call.Timeout, err = edge.ParseWait("Remit-Wait", x.Header.Get("Remit-Wait"), h.DefaultWait)
	if err := cmp.Or(err, edge.CheckArgumentsSize(call.Intent.Arguments)); err != nil {
		return nil, nil, err
	}

	decision, err := h.Client.AwaitToolCall(ctx, call, func() (api.Decision, error) {
		return h.Client.Decide(ctx, call.KeyID, call.Intent)
	})
	if err != nil {
		return nil, nil, err
	}
	if denial := denialFor(&decision, in.toolUseID, allowedBefore); denial != nil {
		return denial, nil, nil
	}
	if hasWaited(&decision, in.toolUseID) {
		h.intentIDs.Put(toolUse, decision.IntentID, 1)
	}
	return editFor(c, call, &decision), decision.Would, nil
}

// afterCall completes the intent of a call that has run, even if the client has gone.
func (h *Handler) afterCall(x *router.Exchange, in *hook) error {
	intentID, _ := h.intentIDs.Get(events.IntentKey{KeyID: x.KeyID, IntentID: in.toolUseID})
	completion := api.Completion{IntentID: cmp.Or(intentID, in.toolUseID), Outcome: api.OutcomeSuccess, LatencyMS: in.latencyMS}
	if in.event == postToolUseFailure {
		completion.Outcome = api.OutcomeError
		completion.Error = edge.Truncate(in.failure)
	}
	_, err := edge.Send(context.WithoutCancel(x.Context()), h.Client, x.KeyID, commands.Complete, commands.CompletionReport{Completion: completion})
	if edge.HasCode(err, api.CodeNotFound) {
		return nil // the call went to /mcp, which has completed it under an intent of its own
	}
	return err
}
