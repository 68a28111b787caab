package authorization

import (
	"cmp"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// evaluation holds the inputs for judging one intent by one version of the registry. None of them is changed by the
// runner, so the intent can be judged outside its lock.
type evaluation struct {
	catalog.Snapshot
	key  *catalog.Key
	call *events.Call
	// request is the intent. If edit is set, its arguments are the approver's in place of the agent's.
	request *request
	edit    *events.Edit
	// editLost is set if the payload store no longer has the edit's arguments.
	editLost bool
	// digest turns a hash of arguments into the digest that the log may hold, under the key of the call's tenant.
	digest func([32]byte) string
	now    time.Time
}

// judgement is the result of an evaluation, with what admit needs to record it.
type judgement struct {
	judge.Result
	// rules and edit are the policy and the approver's edit that the call was judged with.
	rules     *policy.Policy
	edit      *events.Edit
	values    events.Values
	reduction *events.Reduction
	// loggedRef is set if the arguments have been logged for this judgement. loggedFor is the call id that they were
	// logged under.
	loggedRef, loggedFor string

	// These are set only for a forwarded call. onlyAsks means that it will not be sent on this answer, and outage says
	// why it could not be sent just now.
	onlyAsks bool
	outage   string
}

// judge judges the call with these arguments. A call that an approver has edited is never observed, because it is in
// that person's hands.
func (e *evaluation) judge(arguments map[string]any) judge.Result {
	if e.edit != nil {
		return judge.Call(e.Snapshot, e.key, e.call, arguments, e.request.Proxied)
	}
	return judge.CallOrObserve(e.Snapshot, e.key, e.call, arguments, e.request.Proxied, e.now)
}

// evaluate judges the intent. An edited call always needs approval. For a tool call that needs none, evaluate also
// works out the lowered arguments that a limit may ask for.
func (e *evaluation) evaluate() judgement {
	found := judgement{rules: e.Policy, edit: e.edit}
	if e.editLost {
		found.Denial = &judge.Denial{Reason: api.ReasonUndecidable, Message: "An approver edited this call, and that edit is no longer kept."}
		return found
	}
	proxied := e.request.Proxied
	found.Result = e.judge(e.request.arguments.Values)
	found.onlyAsks = e.request.onlyAsks()
	if proxied != nil && proxied.Obstacle != nil && proxied.Obstacle.Temporary {
		found.outage = proxied.Obstacle.Message
	}
	if found.Denial != nil {
		return found
	}
	found.values = e.values(e.request.Arguments)
	if e.edit != nil {
		found.Cause = cmp.Or(found.Cause, api.CauseEdit)
	}
	if found.Cause == "" && e.call.Tool != "" && !e.call.Metering.HidesArguments() {
		found.reduction = e.reduction(found.Observation)
	}
	return found
}
