package edge

import (
	"cmp"
	"fmt"

	"github.com/remit-gateway/remit/api"
)

// Explain tells a model why its tool call has not run, and what it can do next. A model knows nothing of intents or
// their ids, so the only way for it to go on waiting is to repeat the call.
func Explain(decision *api.Decision) string {
	const repeat = "Repeat the call with exactly the same arguments"
	switch decision.Reason {
	case api.ReasonApprovalRequired:
		return fmt.Sprintf("Remit: this call has not run. It waits for a person's approval (%s). "+
			"%s to go on waiting; once it is approved, it runs once.", decision.ApprovalID, repeat)
	case api.ReasonClarificationRequested:
		return fmt.Sprintf("Remit: this call has not run. An approver (%s) asks: %q. %s, and with your answer in one more, %q.",
			decision.ApprovalID, decision.Question, repeat, api.AnswerArgument)
	case api.ReasonQueued:
		return fmt.Sprintf("Remit: this call has not run. It is queued under the limit %s. %s to go on waiting.", decision.Limit, repeat)
	case api.ReasonApprovalExpired:
		return "Remit: this call has not run, because its approval has expired. Repeating it asks for a new approval."
	default:
		return fmt.Sprintf("Remit denied this call (%s), and it has not run. %s", cmp.Or(decision.Reason, "no_permit"), decision.Message)
	}
}
