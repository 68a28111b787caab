package approval

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/schedule"
	"github.com/remit-gateway/remit/internal/eventlog/outbox"
)

// approval is one request. A copy of it can be read outside the runner's lock.
type approval struct {
	events.ApprovalRef
	request *events.ApprovalRequest
	// number is its place in the order of opening.
	number uint64
	// tool is as it was at the opening, or nil for a model call or a purchase.
	tool                            *policy.ToolRules
	requestedAt, expiresAt, endedAt time.Time
	// status is empty until its end is settled, which is a moment before that is recorded.
	status api.ApprovalStatus
	timer  *schedule.Entry[*approval]

	kept *events.IntentKept
	edit *events.Edit
	// edition counts this approval's edits.
	edition int
	// released is set once its call has closed.
	released, erased bool
	// used is set once its call has been allowed.
	used bool

	votes        []vote
	questions    []question
	refusals     int
	interactions []string

	card cardState
}

type vote struct {
	*events.Act
	verdict api.VoteVerdict
	at      time.Time
}

type question struct {
	asked               *events.ApprovalAsked
	answer              *events.ApprovalAnswered
	askedAt, answeredAt time.Time
}

// isOfCall is false for one that would extend a budget.
func (a *approval) isOfCall() bool { return a.request.Extension == nil }

// isOfPurchase is true for a spend token, all of whose terms are in the log.
func (a *approval) isOfPurchase() bool { return a.TaskID != "" }

// hasArguments is false too for a tool that a model's provider runs, whose arguments Remit never sees.
func (a *approval) hasArguments() bool {
	return a.isOfCall() && !a.isOfPurchase() && !a.request.Call.Metering.HidesArguments()
}

// isShown is false for the moment between its opening and the keeping of its arguments.
func (a *approval) isShown() bool { return !a.hasArguments() || a.kept != nil }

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

// current finds the arguments as they stand.
func (a *approval) current() events.Edit {
	switch {
	case a.edit != nil:
		return *a.edit
	case a.kept != nil:
		return events.Edit{ArgumentsDigest: a.request.Call.ArgumentsDigest, ArgumentsRef: a.kept.ArgumentsRef, SummaryRef: a.kept.SummaryRef}
	default:
		return events.Edit{ArgumentsDigest: a.request.Call.ArgumentsDigest}
	}
}

// addVote replaces any earlier one of the same person.
func (a *approval) addVote(act *events.Act, verdict api.VoteVerdict, at time.Time) {
	a.note(act.By)
	others := slices.DeleteFunc(slices.Clone(a.votes), func(earlier vote) bool { return earlier.By.User == act.By.User })
	a.votes = slices.Concat(others, []vote{{act, verdict, at}})
}

func (a *approval) hasVoted(user string, verdict api.VoteVerdict) bool {
	return slices.ContainsFunc(a.votes, func(v vote) bool { return v.By.User == user && v.verdict == verdict })
}

func (a *approval) note(by events.Person) {
	if by.InteractionID != "" {
		a.interactions = append(a.interactions, by.InteractionID)
	}
}

// lastQuestion is nil if none was asked.
func (a *approval) lastQuestion() *question {
	if len(a.questions) == 0 {
		return nil
	}
	return &a.questions[len(a.questions)-1]
}

// approvers is the approval's policy as it is now, so that a change of who may vote binds at once. It may be nil.
func (s *state) approvers(a *approval) *policy.ApprovalPolicy {
	return s.Policy.Approvals[a.request.Policy]
}

// cardState is how far Slack is behind an approval.
type cardState struct {
	// channel is where it is to be posted, or "" for nowhere. channelID and ts are where it was.
	channel, channelID, ts string
	// revision counts the approval's changes. Those below settled have been shown, or given up on.
	revision, settled int
	// lane is where it waits in the outbox, or "".
	lane    string
	failure string
}

func (s *state) changed(a *approval) {
	a.card.revision++
	s.planCard(a)
}

// planCard keeps at most one job for each card, which shows it as it is by then. An approval that has ended unposted
// is never posted. Updates have a lane of their own, so that a card loses its buttons however many wait to be posted.
func (s *state) planCard(a *approval) {
	card, lane := &a.card, ""
	switch {
	case card.channel == "" || card.settled > card.revision:
	case card.ts != "":
		lane = "update " + card.channel
	case a.endedAt.IsZero() && a.isShown():
		lane = "post " + card.channel
	}
	if lane == card.lane {
		return
	}
	s.cards.Remove(card.lane, a.ApprovalID)
	if card.lane = lane; lane != "" {
		s.cards.Add(outbox.Job[struct{}]{ID: a.ApprovalID, Lane: lane})
	}
}

func (a *approval) delivery() events.Delivery {
	topic := "approval.card.post"
	if a.card.ts != "" {
		topic = "approval.card.update"
	}
	return events.Delivery{ID: a.ApprovalID, Destination: "slack:" + a.card.channel, Topic: topic, Tenant: a.Tenant}
}
