package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/bus"
	"github.com/remit-gateway/remit/internal/commands"
	"github.com/remit-gateway/remit/internal/ident"
	"github.com/remit-gateway/remit/internal/policy"
	"github.com/remit-gateway/remit/internal/strictjson"
)

const (
	// MaxHookBytes bounds a hook's body, which after a call holds all that the tool has answered.
	MaxHookBytes = 32 << 20

	// A call that has joined an earlier one is known by that one's intent for so long, and so many are.
	joinedMemory, maxJoined = 24 * time.Hour, 100_000

	preToolUse = "PreToolUse"
)

// hook is what Remit reads of one of Claude Code's hooks.
type hook struct {
	Event      string          `json:"hook_event_name"`
	SessionID  string          `json:"session_id"`
	ToolName   string          `json:"tool_name"`
	ToolInput  json.RawMessage `json:"tool_input"`
	ToolUseID  string          `json:"tool_use_id"`
	DurationMS float64         `json:"duration_ms"`
	Error      string          `json:"error"`
}

// hookAnswer never says allow, which would skip the user's own permission prompt.
type hookAnswer struct {
	Event        string          `json:"hookEventName"`
	Decision     string          `json:"permissionDecision"`
	Reason       string          `json:"permissionDecisionReason"`
	UpdatedInput json.RawMessage `json:"updatedInput,omitzero"`
}

func writeHookAnswer(w http.ResponseWriter, answer *hookAnswer) {
	writeHeader(w, http.StatusOK, mediaJSON)
	_ = jsonv2.MarshalWrite(w, struct {
		Answer *hookAnswer `json:"hookSpecificOutput,omitzero"`
	}{answer})
}

// failHook denies with status 200, since Claude Code goes on with the call after any other.
func failHook(w http.ResponseWriter, problem *api.Problem) {
	writeHookAnswer(w, &hookAnswer{Event: preToolUse, Decision: "deny", Reason: "Remit could not decide on this call, so it is denied: " + problem.Detail})
}

func (g *gateway) claudeHook(x *exchange) error {
	var h hook
	body, err := x.body(MaxHookBytes)
	if err == nil {
		err = strictjson.DecodeKnown(body, &h)
	}
	var answer *hookAnswer
	switch {
	case err != nil:
	case h.Event == preToolUse:
		answer, err = g.beforeTool(x, &h)
	case h.Event == "PostToolUse" || h.Event == "PostToolUseFailure":
		if err := g.afterTool(x, &h); err != nil {
			writeProblem(x.w, bus.ProblemOf(x.route.Pattern, err)) // there is nothing left to deny
			return nil
		}
	case h.Event == "":
		err = api.CodeInvalid.Problemf("hook_event_name is required")
	}
	if err == nil {
		writeHookAnswer(x.w, answer)
	}
	return err
}

// intentOf gives the id under which a call is known: its own, or that of the one that it has joined.
func (g *gateway) intentOf(keyID string, h *hook) (id string, joined bool) {
	id, joined = g.joined.Get(events.IntentKey{KeyID: keyID, IntentID: h.ToolUseID})
	return cmp.Or(id, h.ToolUseID), joined
}

func (g *gateway) beforeTool(x *exchange, h *hook) (_ *hookAnswer, err error) {
	who := g.callerOf(x.Header, x.keyID, h.SessionID)
	if g.passesMCP(x, &who.Intent, h.ToolName) {
		return nil, nil
	}
	call := &held{keyID: x.keyID, intent: who}
	intentID, allowedBefore := g.intentOf(x.keyID, h)
	call.intent.IntentID, call.intent.Tool, call.intent.Arguments = intentID, "claude."+h.ToolName, h.ToolInput
	call.intent.Repeats.Join = true
	call.takeAnswer()
	call.patience, err = parseWait("Remit-Wait", x.Header.Get("Remit-Wait"), g.ApprovalHold)
	if err := cmp.Or(err, ident.Require("tool_name", h.ToolName), ident.Require("tool_use_id", h.ToolUseID), checkArguments(h.ToolInput)); err != nil {
		return nil, err
	}
	decision, err := g.hold(x.Context(), call, func() (api.Decision, error) { return g.decide(x.Context(), call) })
	deny := func(reason string) (*hookAnswer, error) {
		return &hookAnswer{Event: preToolUse, Decision: "deny", Reason: reason}, nil
	}
	switch {
	case err != nil:
		return nil, err
	case decision.Permit == "":
		return deny(toModel(&decision))
	case decision.Replayed && !allowedBefore && (decision.ApprovalID != "" || decision.IntentID != h.ToolUseID):
		return deny("Remit: an identical call has just used this approval, so this one has not run.")
	case decision.ApprovalID != "" || decision.IntentID != h.ToolUseID:
		g.joined.Put(events.IntentKey{KeyID: x.keyID, IntentID: h.ToolUseID}, decision.IntentID, 1)
	}
	if decision.Arguments == nil && call.answer == "" {
		return nil, nil
	}
	answer := &hookAnswer{Event: preToolUse, Decision: "ask", Reason: "Remit allows this call with changed arguments.", UpdatedInput: decision.Arguments}
	if answer.UpdatedInput == nil {
		answer.UpdatedInput = call.intent.Arguments
	}
	return answer, nil
}

// passesMCP reports whether a call is on its way to /mcp, where it is judged. The header names Remit among the client's servers.
func (g *gateway) passesMCP(x *exchange, who *api.Intent, name string) bool {
	listed, ours := strings.CutPrefix(name, "mcp__"+cmp.Or(x.Header.Get("Remit-Mcp-Name"), "remit")+"__")
	if !ours || g.CatchUp(x.Context()) != nil {
		return false
	}
	v, err := g.viewOf(x.keyID, who)
	return err == nil && v.offers(policy.OffersTool, v.Policy.Listed(policy.OffersTool, listed))
}

func (g *gateway) afterTool(x *exchange, h *hook) error {
	report := api.Completion{Outcome: api.OutcomeSuccess, LatencyMS: int64(h.DurationMS)}
	if report.IntentID, _ = g.intentOf(x.keyID, h); h.Event != "PostToolUse" {
		report.Outcome, report.Error = api.OutcomeError, note(h.Error)
	}
	_, err := ask(context.WithoutCancel(x.Context()), g, x.keyID, commands.Complete, commands.Report{Completion: report})
	if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Code == api.CodeNotFound { // it went to /mcp
		return nil
	}
	return err
}
