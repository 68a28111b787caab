package authorization

import (
	"cmp"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/schedule"
)

// stage is where an intent is in its life cycle. The order of the constants matters: from denied on, a stage is final
// or leads only to ended.
type stage uint8

const (
	// judged means that the judgement is waiting to be committed, or for the ledger's answer.
	judged stage = iota
	// void means that there is no decision, because the registry changed first, the ledger saw the intent after its
	// deadline, or the intent lost its place in a queue. It is judged afresh if its caller asks again.
	void
	// pending means that the call waits for its turn in a queue, or for a person. It is judged again when its caller
	// asks, if anything has happened that could change the answer.
	pending
	// denied and allowed are the two decisions.
	denied
	allowed
	// ended means that the call was allowed, and has since been completed or has expired.
	ended
)

// intent holds all that is needed to give the same answer again.
type intent struct {
	call  *events.Call
	stage stage
	claim claim
	// overtaken is set if a flow has come to apply to the call after it was allowed, and before it was claimed.
	overtaken bool
	// sourced is IntentCleared.Sourced of the latest judgement.
	sourced bool
	// closedAt is when the retry window began. It is zero while the intent is open.
	closedAt time.Time

	// denial is the ledger's refusal. A denial by the registry or by an approver is put in the same form.
	denial     *events.BudgetRefused
	limits     []api.Remaining
	tool       *policy.ToolRules
	allowedAt  time.Time
	signingKey *events.SigningKeyCreated
	// reduction says how the arguments could be lowered. Once the call is allowed, it is set only if they must be.
	reduction *events.Reduction
	// outputCap is set if the ledger has lowered a model call's output cap.
	outputCap int64
	// would is set if the call is allowed only because it is observed.
	would *api.Would
	// standing is set if a standing approval covers the call. lostStanding is set if that was taken back before the call
	// was sent.
	standing     *events.StandingUse
	lostStanding bool

	// deferral is the ledger's answer, if that was to wait.
	deferral *events.BudgetDeferred
	// ready is set once a pending intent has its turn or its grant, and so should be judged again.
	ready bool
	// cleared is the latest judgement. It is nil if that was a denial.
	cleared *events.IntentCleared
	// logged is the digest of the arguments that were last logged, so that judging the call again does not log them
	// twice.
	logged string
	// history is nil unless the call has had to wait or was reduced.
	history *intentHistory
	// outcome is how the call ended, once it has been completed.
	outcome api.Outcome
}

// intentHistory is what a call carries from one judgement to the next.
type intentHistory struct {
	// kept says where the call's arguments are stored while it is open.
	kept *events.IntentKept
	// argumentsRefs refers to every stored copy and edit of the arguments, so that all can be deleted when the call
	// closes.
	argumentsRefs []string
	// edit is the latest edit of the arguments by an approver.
	edit *events.Edit
	// own is the approval of the call itself. awaited is the approval that the call was last deferred to, which may be
	// a limit's extension instead.
	own, awaited *approval
	// flowApprovals are the granted approvals with the cause flow that came before own, under other approval policies.
	flowApprovals []*approval
	// extension is the grant of an extension that the call has waited for.
	extension *events.Grant
	// timer is the call's entry in state.dismissals.
	timer *schedule.Entry[events.IntentKey]
	// precedesLoss is set if the log has lost commits since the call began to wait. It may have been denied or run in
	// them.
	precedesLoss bool
}

// emptyHistory stands in for the history of an intent that has none. It is shared, and must never be written.
var emptyHistory = new(intentHistory)

// historyOrEmpty returns the intent's history for reading.
func (i *intent) historyOrEmpty() *intentHistory { return cmp.Or(i.history, emptyHistory) }

// ensureHistory returns the intent's history for writing, and creates it if necessary.
func (i *intent) ensureHistory() *intentHistory {
	if i.history == nil {
		i.history = new(intentHistory)
	}
	return i.history
}
