package authorization

import (
	"github.com/remit-gateway/remit/api"
)

// claim says whether a forwarded call, which is one that the gateway sends to its tool, has been handed to a gateway to
// send. That happens at most once.
type claim uint8

const (
	// claimed means that the call has been handed out, or needs no claim because it is not forwarded.
	claimed claim = iota
	// unclaimed means that the call was judged for a request that only asked about it. The next request to send it
	// claims it.
	unclaimed
	// claiming means that intent.claimed has been decided, and is not in the log yet.
	claiming
)

func (i *intent) canBeClaimed() bool { return i.stage == allowed && i.claim == unclaimed }

// describeForwarded explains the allow of a forwarded call to a caller that is not the one to send it.
func (a *answer) describeForwarded(decision *api.Decision) {
	decision.Outcome = a.outcome
	switch {
	case a.overtaken:
		decision.Message = overtakenMessage
	case a.canBeClaimed():
		decision.Message = "It is allowed, and has not run. Send the same call again, and Remit carries it out."
	case a.claim == unclaimed:
		decision.Outcome = api.OutcomeNotRun
		decision.Message = "It was allowed, and not sent again in time. A new call needs a new intent_id."
	default:
		decision.Message = "Remit has sent this call, and does not send it again."
	}
}
