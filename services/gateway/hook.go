package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"time"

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
	writeHeader(w, http.StatusOK, mediaJSON)
	_ = jsonv2.MarshalWrite(w, struct {
		Answer *hookAnswer `json:"hookSpecificOutput,omitzero"`
	}{answer})
}

// failHook denies with status 200, since Claude Code goes on with the call after any other.
func failHook(w http.ResponseWriter, problem *api.Problem) {
	writeHookAnswer(w, denyHook("Remit could not decide on this call, so it is denied: "+problem.Detail))
}

func (g *gateway) serveHook(x *exchange, client hookClient) error {
	body, err := x.body(MaxHookBytes, hookMemory)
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
			writeProblem(x.w, bus.ProblemOf(x.route.Pattern, err)) // there is nothing left to deny
			return nil
		}
	}
	writeHookAnswer(x.w, answer)
	return nil
}

// intentOf gives the id under which a call is known: its own, or that of the one that it has joined.
func (g *gateway) intentOf(keyID string, h *hook) (id string, joined bool) {
	id, joined = g.joined.Get(events.IntentKey{KeyID: keyID, IntentID: h.toolUseID})
	return cmp.Or(id, h.toolUseID), joined
}

func (g *gateway) beforeTool(x *exchange, client hookClient, h *hook) (_ *hookAnswer, err error) {
	who := g.callerOf(x.Header, x.keyID, h.sessionID)
	if err := cmp.Or(ident.Require("tool_name", h.toolName), ident.Require("tool_use_id", h.toolUseID), ident.Check("the run", who.RunID)); err != nil {
		return nil, err
	}
	if listed := g.mcpToolOf(x, &who.Intent, client.listedName(x.Header, h.toolName)); listed != "" {
		g.conversations.announce(x.keyID, h.toolUseID, listed, encodeMembers(h.toolInput), who.RunID)
		return nil, nil // it is judged at /mcp
	}
	call := &held{keyID: x.keyID, intent: who}
	intentID, allowedBefore := g.intentOf(x.keyID, h)
	call.intent.IntentID, call.intent.Tool, call.intent.Arguments = intentID, client.name+"."+h.toolName, g.withContext(h)
	call.intent.Repeats.Join = true
	call.takeAnswer()
	call.patience, err = parseWait("Remit-Wait", x.Header.Get("Remit-Wait"), g.ApprovalHold)
	if err := cmp.Or(err, checkArguments(call.intent.Arguments)); err != nil {
		return nil, err
	}
	decision, err := g.hold(x.Context(), call, func() (api.Decision, error) { return g.decide(x.Context(), call) })
	waited := decision.ApprovalID != "" || decision.IntentID != h.toolUseID
	switch {
	case err != nil:
		return nil, err
	case decision.Permit == "":
		return denyHook(toModel(&decision)), nil
	case waited && decision.Replayed && !allowedBefore:
		return denyHook("Remit: an identical call has just used this approval, so this one has not run."), nil
	case waited:
		g.joined.Put(events.IntentKey{KeyID: x.keyID, IntentID: h.toolUseID}, decision.IntentID, 1)
	}
	changed := decision.Arguments
	if changed == nil && call.answer != "" {
		changed = call.intent.Arguments
	}
	if changed == nil {
		return nil, nil
	}
	return &hookAnswer{
		Event: preToolUse, Decision: client.onEdit, Reason: "Remit allows this call with changed arguments.", UpdatedInput: withoutContext(changed),
	}, nil
}

// mcpToolOf returns the exact name of the tool that the caller is offered at /mcp, or "" if there is none.
func (g *gateway) mcpToolOf(x *exchange, who *api.Intent, name string) string {
	if name == "" || g.CatchUp(x.Context()) != nil {
		return ""
	}
	v, err := g.viewOf(x.keyID, who)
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
	return encodeMembers(members)
}

func withoutContext(arguments json.RawMessage) json.RawMessage {
	members := preview.Members(arguments)
	delete(members, contextArgument)
	return encodeMembers(members)
}

func encodeMembers(members map[string]json.RawMessage) json.RawMessage {
	encoded, _ := jsonv2.Marshal(members, jsonv2.Deterministic(true)) // they were read as JSON
	return encoded
}

func (g *gateway) afterTool(x *exchange, h *hook) error {
	report := api.Completion{Outcome: api.OutcomeSuccess, LatencyMS: h.latencyMS}
	report.IntentID, _ = g.intentOf(x.keyID, h)
	if h.event == postToolUseFailure {
		report.Outcome, report.Error = api.OutcomeError, note(h.failure)
	}
	_, err := ask(context.WithoutCancel(x.Context()), g, x.keyID, commands.Complete, commands.Report{Completion: report})
	if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Code == api.CodeNotFound { // it went to /mcp
		return nil
	}
	return err
}
