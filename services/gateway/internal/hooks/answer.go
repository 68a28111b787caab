package hooks

import (
	"encoding/json"
	"fmt"
	"net/http"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

// answer is Remit's answer to the hook before a call. A call that may run as it is gets none, because "allow" would
// make Claude Code skip its user's own permissions.
type answer struct {
	Event        string          `json:"hookEventName"`
	Decision     string          `json:"permissionDecision"`
	Reason       string          `json:"permissionDecisionReason"`
	UpdatedInput json.RawMessage `json:"updatedInput,omitzero"`
}

func deny(reason string) *answer {
	return &answer{Event: preToolUse, Decision: "deny", Reason: reason}
}

// hasWaited reports whether a call has needed an approval, or has joined an identical call that was pending.
func hasWaited(decision *api.Decision, toolUseID string) bool {
	return decision.ApprovalID != "" || decision.IntentID != toolUseID
}

// denialFor returns the answer that stops a call, or nil if the call may run.
//
// Identical calls that wait share one intent, and only the first to be allowed may run; the others get a replayed
// decision. A hook that is sent again for the same tool use gets a replay too, and allowedBefore tells the two apart.
func denialFor(decision *api.Decision, toolUseID string, allowedBefore bool) *answer {
	switch {
	case decision.Permit == "":
		return deny(edge.Explain(decision))
	case hasWaited(decision, toolUseID) && decision.Replayed && !allowedBefore:
		return deny("Remit: an identical call has just used this approval, so this one has not run.")
	default:
		return nil
	}
}

// editFor returns the answer that replaces an allowed call's arguments, or nil if they stay as they are. They change if
// an approver or a limit has changed them, or if the model's answer to an approver has been taken out of them.
func editFor(c client, call *edge.ToolCall, decision *api.Decision) *answer {
	changed := decision.Arguments
	if changed == nil && call.Answer != "" {
		changed = call.Intent.Arguments
	}
	if changed == nil {
		return nil
	}
	return &answer{
		Event:        preToolUse,
		Decision:     c.editDecision,
		Reason:       "Remit allows this call with changed arguments.",
		UpdatedInput: withoutContext(changed),
	}
}

// observedNotice tells the agent's user that a call runs only because it is observed. It returns "" for nil.
func observedNotice(would *api.Would) string {
	switch {
	case would == nil:
		return ""
	case would.Decision == api.Pending:
		return fmt.Sprintf("Remit is only observing. Otherwise this call would have had to wait (%s).", would.Reason)
	default:
		return fmt.Sprintf("Remit is only observing. Otherwise this call would have been denied (%s).", would.Reason)
	}
}

// writeAnswer responds to a hook. If both the answer and would are nil, the response is an empty object. The agents show
// a systemMessage to their user and not to the model, so it does not change what the agent goes on to do.
func writeAnswer(w http.ResponseWriter, a *answer, would *api.Would) {
	edge.SetWould(w.Header(), would)
	router.WriteHeader(w, http.StatusOK, router.MediaJSON)
	_ = jsonv2.MarshalWrite(w, struct {
		Answer *answer `json:"hookSpecificOutput,omitzero"`
		Notice string  `json:"systemMessage,omitempty"`
	}{a, observedNotice(would)})
}

// writeProblemAsDenial makes a hook fail closed. The status must be 200: after any other, Claude Code runs the call.
func writeProblemAsDenial(w http.ResponseWriter, _ *http.Request, problem *api.Problem) {
	writeAnswer(w, deny("Remit could not decide on this call, so it is denied: "+problem.Detail), nil)
}
