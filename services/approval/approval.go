package approval

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/schedule"
)

// approval is one request for people's consent: to a tool call, to a purchase, or to the extension of a budget.
//
// A shallow copy of it is read outside the runner's lock (see view). So its slices are appended to or replaced, and
// their elements are never changed in place.
type approval struct {
	events.ApprovalRef
	request *events.ApprovalRequest
	// sequence numbers approvals in the order in which they were opened. It is the cursor of lists.
	sequence uint64
	// tool is the tool's entry in the policy when the approval was opened. It is nil for a model call or a purchase.
	tool *policy.ToolRules
	// agentKey is the key that made the call, as it was then. The catalog may forget it before the approval ends.
	agentKey *catalog.Key

	// status is empty while the approval is open. It can be set a moment before approval.ended is recorded, which sets
	// endedAt. Use statusAt to take the expiry into account.
	status                          api.ApprovalStatus
	requestedAt, expiresAt, endedAt time.Time
	// timer is due when approval.ended is to be recorded.
	timer *schedule.Entry[*approval]

	// stored says where authorization has stored the call's arguments. It is nil until then.
	stored *events.IntentKept
	// edit is the latest change to the arguments, which may come from an earlier approval of the same call.
	edit *events.Edit
	// editCount counts only the edits made in this approval.
	editCount int

	// used is set once the call has been allowed.
	used bool
	// callClosed is set once the call has been refused, settled or abandoned. Its arguments are then no longer shown.
	callClosed bool
	// erased is set once an operator has erased the payloads of the call.
	erased bool

	// votes are those on the current arguments, at most one for each person.
	votes     []vote
	questions []question
	// refusalCount is the number of refused actions that have been recorded.
	refusalCount int
	// interactionIDs identify the requests from a channel that have been handled, so that a replay is recognized.
	interactionIDs []string

	// changedVotes counts the votes that have replaced a vote of the same person.
	changedVotes int
	standing     standingState
	// coveredBy is the id of the standing approval that has made this approval unnecessary, if one has.
	coveredBy string

	card cardState
}

type vote struct {
	*events.Act
	verdict api.VoteVerdict
	at      time.Time
	// standing is nil unless the vote also approves further calls.
	standing *events.StandingTerms
}

type question struct {
	asked *events.ApprovalAsked
	// answer is nil until the agent has answered.
	answer              *events.ApprovalAnswered
	askedAt, answeredAt time.Time
}

// isForCall reports whether the approval is about a call or a purchase, as opposed to the extension of a budget.
func (a *approval) isForCall() bool { return a.request.Extension == nil }

// isForPurchase reports whether the approval is about a spend token. The terms of a purchase are in the log, and only
// its memo is in the payload store.
func (a *approval) isForPurchase() bool { return a.TaskID != "" }

// hasArguments reports whether the approval is about arguments in the payload store. Budget extensions and purchases
// have none. Neither does a tool that a model's provider runs, because Remit never sees its arguments.
func (a *approval) hasArguments() bool {
	return a.isForCall() && !a.isForPurchase() && !a.request.Call.Metering.HidesArguments()
}

// isVisible reports whether people can see the approval. It is hidden for the moment between its opening and the
// storing of its arguments.
func (a *approval) isVisible() bool { return !a.hasArguments() || a.stored != nil }

// statusAt returns the approval's status, which is expired from expiresAt on even if that has not been recorded yet.
func (a *approval) statusAt(now time.Time) api.ApprovalStatus {
	switch {
	case a.status != "":
		return a.status
	case now.Before(a.expiresAt):
		return api.ApprovalPending
	default:
		return api.ApprovalExpired
	}
}

// currentArguments returns the digest and the payload references of the latest edit, or of the agent's own arguments
// if nobody has edited them.
func (a *approval) currentArguments() events.Edit {
	if a.edit != nil {
		return *a.edit
	}
	original := events.Edit{ArgumentsDigest: a.request.Call.ArgumentsDigest}
	if a.stored != nil {
		original.ArgumentsRef = a.stored.ArgumentsRef
		original.SummaryRef = a.stored.SummaryRef
	}
	return original
}

// addVote adds a vote, which replaces any earlier vote of the same person.
func (a *approval) addVote(cast vote) {
	a.addInteraction(cast.By)
	others := slices.DeleteFunc(slices.Clone(a.votes), func(earlier vote) bool { return earlier.By.User == cast.By.User })
	a.changedVotes += len(a.votes) - len(others)
	a.votes = slices.Concat(others, []vote{cast})
}

// removeVote removes the vote that was cast with a key.
func (a *approval) removeVote(keyID string) {
	a.votes = slices.DeleteFunc(slices.Clone(a.votes), func(v vote) bool { return v.By.KeyID == keyID })
}

func (a *approval) hasVoted(user string, verdict api.VoteVerdict) bool {
	return slices.ContainsFunc(a.votes, func(v vote) bool { return v.By.User == user && v.verdict == verdict })
}

func (a *approval) addInteraction(by events.Person) {
	if by.InteractionID != "" {
		a.interactionIDs = append(a.interactionIDs, by.InteractionID)
	}
}

// hasInteraction reports whether the request that a person's action came in has been handled before.
func (a *approval) hasInteraction(by events.Person) bool {
	return slices.Contains(a.interactionIDs, by.InteractionID)
}

// lastQuestion returns the latest question to the agent, or nil if there is none.
func (a *approval) lastQuestion() *question {
	if len(a.questions) == 0 {
		return nil
	}
	return &a.questions[len(a.questions)-1]
}

// addAnswer gives the latest question its answer.
func (a *approval) addAnswer(answer *events.ApprovalAnswered, at time.Time) {
	a.questions = slices.Clone(a.questions)
	last := a.lastQuestion()
	last.answer = answer
	last.answeredAt = at
}
