package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"time"

	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/preview"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const (
	// MaxHookBytes bounds a hook's body, which after a call holds all that the tool has answered.
	MaxHookBytes = 32 << 20

	// A call that has joined an earlier one is known by that one's intent for so long, and so many are.
	joinedMemory, maxJoined = 24 * time.Hour, 100_000

	// contextArgument is added to the arguments of a hook's call, in place of any that the agent gave.
	contextArgument = "remit_context"
)

// hookContext lets a condition place a call's paths. It is an argument, so an approval holds only in the folder that it was given for.
type hookContext struct {
	Cwd          string   `json:"cwd"`
	PrivatePaths []string `json:"private_paths"`
}

// hookAnswer is left out for a call that may run as it is, so that the client goes on to its user's own permissions.
type hookAnswer struct {
	Event        string          `json:"hookEventName"`
	Decision     string          `json:"permissionDecision"`
	Reason       string          `json:"permissionDecisionReason"`
	UpdatedInput json.RawMessage `json:"updatedInput,omitzero"`
}

func denyHook(reason string) *hookAnswer {
	return &hookAnswer{Event: preToolUse, Decision: "deny", Reason: reason}
}

func writeHookAnswer(w http.ResponseWriter, answer *hookAnswer) {
	router.WriteHeader(w, http.StatusOK, router.MediaJSON)
	_ = jsonv2.MarshalWrite(w, struct {
		Answer *hookAnswer `json:"hookSpecificOutput,omitzero"`
	}{answer})
}

// failHook denies with status 200, since Claude Code goes on with the call after any other.
func failHook(w http.ResponseWriter, _ *http.Request, problem *api.Problem) {
	writeHookAnswer(w, denyHook("Remit could not decide on this call, so it is denied: "+problem.Detail))
}

func (g *gateway) serveHook(x *router.Exchange, client hookClient) error {
	body, err := x.ReadBody(MaxHookBytes, hookMemory)
	if err != nil {
		return err
	}
	h, err := readHook(body)
	if err != nil {
		return err
	}
	var answer *hookAnswer
	switch h.event {
	case preToolUse:
		if answer, err = g.beforeTool(x, client, h); err != nil {
			return err
		}
	case postToolUse, postToolUseFailure:
		if err := g.afterTool(x, h); err != nil {
			router.WriteProblem(x.Writer, bus.ProblemOf(x.Route.Pattern, err)) // there is nothing left to deny
			return nil
		}
	}
	writeHookAnswer(x.Writer, answer)
	return nil
}

// intentOf gives the id under which a call is known: its own, or that of the one that it has joined.
func (g *gateway) intentOf(keyID string, h *hook) (id string, joined bool) {
	id, joined = g.joined.Get(events.IntentKey{KeyID: keyID, IntentID: h.toolUseID})
	return cmp.Or(id, h.toolUseID), joined
}

func (g *gateway) beforeTool(x *router.Exchange, client hookClient, h *hook) (_ *hookAnswer, err error) {
	who := g.Registry.Caller(x.Header, x.KeyID, h.sessionID)
	if err := cmp.Or(ident.Require("tool_name", h.toolName), ident.Require("tool_use_id", h.toolUseID), ident.Check("the run", who.RunID)); err != nil {
		return nil, err
	}
	if listed := g.mcpToolOf(x, &who.Intent, client.listedName(x.Header, h.toolName)); listed != "" {
		g.conversations.announce(x.KeyID, h.toolUseID, listed, edge.EncodeMembers(h.toolInput), who.RunID)
		return nil, nil // it is judged at /mcp
	}
	call := &edge.ToolCall{KeyID: x.KeyID, Intent: who}
	intentID, allowedBefore := g.intentOf(x.KeyID, h)
	call.Intent.IntentID, call.Intent.Tool, call.Intent.Arguments = intentID, client.name+"."+h.toolName, g.withContext(h)
	call.Intent.Repeats.Join = true
	call.ExtractAnswer()
	call.Timeout, err = edge.ParseWait("Remit-Wait", x.Header.Get("Remit-Wait"), g.ApprovalHold)
	if err := cmp.Or(err, edge.CheckArgumentsSize(call.Intent.Arguments)); err != nil {
		return nil, err
	}
	decision, err := g.client.AwaitToolCall(x.Context(), call, func() (api.Decision, error) { return g.client.Decide(x.Context(), call.KeyID, call.Intent) })
	waited := decision.ApprovalID != "" || decision.IntentID != h.toolUseID
	switch {
	case err != nil:
		return nil, err
	case decision.Permit == "":
		return denyHook(edge.Explain(&decision)), nil
	case waited && decision.Replayed && !allowedBefore:
		return denyHook("Remit: an identical call has just used this approval, so this one has not run."), nil
	case waited:
		g.joined.Put(events.IntentKey{KeyID: x.KeyID, IntentID: h.toolUseID}, decision.IntentID, 1)
	}
	changed := decision.Arguments
	if changed == nil && call.Answer != "" {
		changed = call.Intent.Arguments
	}
	if changed == nil {
		return nil, nil
	}
	return &hookAnswer{
		Event: preToolUse, Decision: client.onEdit, Reason: "Remit allows this call with changed arguments.", UpdatedInput: withoutContext(changed),
	}, nil
}

// mcpToolOf returns the exact name of the tool that the caller is offered at /mcp, or "" if there is none.
func (g *gateway) mcpToolOf(x *router.Exchange, who *api.Intent, name string) string {
	if name == "" || g.CatchUp(x.Context()) != nil {
		return ""
	}
	v, err := g.viewOf(x.KeyID, who)
	if err != nil {
		return ""
	}
	if tool := v.offeredAs(name); tool != nil {
		return tool.ListedName()
	}
	return ""
}

func (g *gateway) withContext(h *hook) json.RawMessage {
	members := map[string]json.RawMessage{}
	maps.Copy(members, h.toolInput)
	members[contextArgument], _ = jsonv2.Marshal(hookContext{Cwd: h.cwd, PrivatePaths: g.PrivatePaths}, jsontext.AllowInvalidUTF8(true))
	return edge.EncodeMembers(members)
}

func withoutContext(arguments json.RawMessage) json.RawMessage {
	members := preview.Members(arguments)
	delete(members, contextArgument)
	return edge.EncodeMembers(members)
}

func (g *gateway) afterTool(x *router.Exchange, h *hook) error {
	report := api.Completion{Outcome: api.OutcomeSuccess, LatencyMS: h.latencyMS}
	report.IntentID, _ = g.intentOf(x.KeyID, h)
	if h.event == postToolUseFailure {
		report.Outcome, report.Error = api.OutcomeError, edge.Truncate(h.failure)
	}
	_, err := edge.Send(context.WithoutCancel(x.Context()), g.client, x.KeyID, commands.Complete, commands.Report{Completion: report})
	if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Code == api.CodeNotFound { // it went to /mcp
		return nil
	}
	return err
}
