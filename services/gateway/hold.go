package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/preview"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// held is an intent whose caller is kept waiting, for a while, if it is pending.
type held struct {
	keyID    string
	intent   commands.TracedIntent
	patience time.Duration
	// answer is for an approver's question, if there is one.
	answer string
	// onWait, if set, runs beside the wait.
	onWait func(ctx context.Context, message string)

	waited bool
}

// decide always hears a question out, so that a hold is never taken for a caller who has gone without being given back.
func (g *gateway) decide(ctx context.Context, h *held) (api.Decision, error) {
	return ask(context.WithoutCancel(ctx), g, h.keyID, commands.Decide, h.intent)
}

// hold asks until the intent is decided, or its patience ends. From the first answer on, it has the id of the intent that it has joined.
func (g *gateway) hold(ctx context.Context, h *held, ask func() (api.Decision, error)) (api.Decision, error) {
	decision, err := ask()
	if err != nil || decision.Decision != api.Pending {
		return decision, err
	}
	h.intent.IntentID, h.waited = decision.IntentID, true
	if decision.Question != "" && h.answer != "" {
		if _, err := askRaw(ctx, g, h.keyID, commands.Answer, api.Answer{IntentID: decision.IntentID, Text: h.answer}); err != nil {
			return decision, err
		}
	} else if h.patience == 0 || decision.Question != "" || ctx.Err() != nil {
		return decision, nil
	}
	if h.onWait != nil {
		waiting, stop := context.WithCancel(ctx)
		defer stop()
		go h.onWait(waiting, "Remit is holding this call: "+string(decision.Reason))
	}
	return g.await(ctx, events.IntentKey{KeyID: h.keyID, IntentID: decision.IntentID}, h.patience, ask)
}

// takeAnswer moves api.AnswerArgument out of the arguments.
func (h *held) takeAnswer() {
	var found struct {
		Answer string `json:"remit_answer"`
	}
	if jsonv2.Unmarshal(h.intent.Arguments, &found) == nil && found.Answer != "" {
		members := preview.Members(h.intent.Arguments)
		delete(members, api.AnswerArgument)
		h.answer = found.Answer
		h.intent.Arguments, _ = jsonv2.Marshal(members, jsonv2.Deterministic(true)) // it was read as JSON
	}
}

// parseWait reads how long to hold a call.
func parseWait(name, text string, fallback time.Duration) (time.Duration, error) {
	patience, err := time.ParseDuration(cmp.Or(text, fallback.String()))
	if err != nil || patience < 0 {
		return 0, api.CodeInvalid.Problemf("%s must be a duration, such as 30s", name)
	}
	return min(patience, api.MaxWait), nil
}

// checkArguments keeps a request that may be larger than an intent to an intent's size.
func checkArguments(arguments json.RawMessage) error {
	if len(arguments) > MaxBodyBytes {
		return api.CodeTooLarge.Problemf("the arguments are larger than %d MiB", MaxBodyBytes>>20)
	}
	return nil
}

// toModel words a call that has not run for the model that made it, which knows nothing of intents.
func toModel(decision *api.Decision) string {
	const repeat = "Repeat the call with exactly the same arguments"
	switch decision.Reason {
	case api.ReasonApprovalRequired:
		return fmt.Sprintf("Remit: this call has not run. It waits for a person's approval (%s). %s to go on waiting; once it is approved, it runs once.",
			decision.ApprovalID, repeat)
	case api.ReasonClarificationRequested:
		return fmt.Sprintf("Remit: this call has not run. An approver (%s) asks: %q. %s, and with your answer in one more, %q.",
			decision.ApprovalID, decision.Question, repeat, api.AnswerArgument)
	case api.ReasonQueued:
		return fmt.Sprintf("Remit: this call has not run. It is queued under the limit %s. %s to go on waiting.", decision.Limit, repeat)
	case api.ReasonApprovalExpired:
		return "Remit: this call has not run, because its approval has expired. Repeating it asks anew."
	default:
		return fmt.Sprintf("Remit denied this call (%s), and it has not run. %s", cmp.Or(decision.Reason, "no_permit"), decision.Message)
	}
}
