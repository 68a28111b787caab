package projection

import (
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// These outcomes appear only in the views. A caller cannot report them.
const (
	// outcomeExpired is the outcome of a call that nobody completed.
	outcomeExpired api.Outcome = "expired"
	// outcomeClosed is the outcome of a purchase whose token can no longer be used.
	outcomeClosed api.Outcome = "closed"
)

// callRow is a row of call_rows: what the events in one batch say about one call. A call can have rows from several
// batches, which ClickHouse merges with max(). So each group of fields below starts with the place of the event that
// set it (see placeOf), which makes the latest event win. The place is 0 if no event in this batch set the group.
type callRow struct {
	ref *events.CallRef
	// places has the place of every event that went into the row. checkCounts counts them.
	places []uint64

	// Authorization's judgement.
	judgementPlace uint64
	call           *events.Call        // nil without a judgement
	tool           *policy.ToolRules   // nil unless the call is of a tool that the policy had then
	observation    *events.Observation // nil unless an entry under observe covered the call
	provenance     api.Provenance

	// The decision.
	verdictPlace uint64
	decision     api.Verdict
	explanation  explanation
	hold         api.USD
	reduced      bool
	outputCap    int64
	would        *api.Would // nil unless only observing allowed the call

	// The approval that the call waits for or was granted. Until it is granted, only grant.ApprovalID is set.
	approvalPlace uint64
	grant         events.Grant
	// standingUse is 0 unless a standing approval covers the call.
	standingUse int64

	// The reference of the call's arguments in the payload store.
	loggedPlace uint64
	loggedRef   string

	// The outcome and the cost.
	chargePlace uint64
	charge      events.BudgetSettled

	// An operator's correction of the cost.
	correctionPlace uint64
	correction      *events.CostCorrected
	correctionTime  time.Time

	// verdicts and costs have a tuple for every decision and every cost, including those that a later event replaces.
	// Migration 013 lists their elements.
	verdicts, costs [][]any
}

// explanation says why a call was denied or is pending. For an allowed call, limit names the limits that it exceeds.
type explanation struct {
	reason  api.Reason
	limit   string
	message string
}

// fold adds an event of the call to the row, and reports whether the event is void. See eventRow.void.
func (r *callRow) fold(event events.Event, place uint64, registry *catalog.Catalog) (void bool) {
	switch data := event.Data.(type) {
	case *events.IntentCleared:
		r.setLoggedRef(place, data.LoggedRef)
		if registry.Voids(&data.Call) {
			return true
		}
		r.setJudgement(place, &data.Call, registry)
		r.observation = data.Observation
		if grant := data.Approval.LastGrant(); grant != nil {
			r.setApproval(place, *grant)
		} else if data.Approval.Extension != nil {
			r.setApproval(place, *data.Approval.Extension)
			r.grant.ArgumentsDigest = "" // Extending a budget approves no arguments.
		}
	case *events.IntentDenied:
		r.setLoggedRef(place, data.LoggedRef)
		if registry.Voids(&data.Call) {
			return true
		}
		r.setJudgement(place, &data.Call, registry)
		r.setVerdict(place, api.Deny, explanation{reason: data.Reason, message: data.Message})
	case *events.IntentDismissed:
		r.setVerdict(place, api.Deny, explanation{reason: data.Reason, message: data.Message})
	case *events.BudgetRefused:
		if !events.IsDecision(data.Reason) {
			return true
		}
		r.setVerdict(place, api.Deny, explanation{reason: data.Reason, limit: data.Limit, message: data.Message})
	case *events.BudgetReserved:
		r.setVerdict(place, api.Allow, explanation{limit: strings.Join(data.Exceeds, ", ")})
		r.hold = data.HoldUSD
		r.reduced = data.Reduced
		r.outputCap = data.MaxOutputTokens
		r.would = data.Would
		if use := data.Standing; use != nil {
			r.setApproval(place, events.Grant{ApprovalID: use.ApprovalID, Approvers: use.Approvers, Sources: use.Sources, Time: use.Time})
			r.standingUse = use.Uses
		}
	case *events.BudgetDeferred:
		r.setVerdict(place, api.Pending, explanation{reason: data.Reason, limit: data.Limit})
		if data.ApprovalID != "" {
			r.setApproval(place, events.Grant{ApprovalID: data.ApprovalID})
		}
	case *events.BudgetLapsed:
		const message = "It was queued, and never took its turn."
		r.setVerdict(place, api.Deny, explanation{reason: api.ReasonLimitReached, limit: data.Limit, message: message})
	case *events.BudgetExpired:
		r.setCharge(place, events.BudgetSettled{Outcome: outcomeExpired, CostUSD: data.CostUSD, Estimated: true})
	case *events.BudgetSettled:
		r.setCharge(place, *data)
	case *events.CostCorrected:
		r.correctionPlace = place
		r.correction = data
		r.correctionTime = event.Time
		r.costs = append(r.costs, []any{true, place, int64(data.CostUSD), false})
	}
	return false
}

// setLoggedRef is called even for a void judgement, because the judgement that replaces it does not store the arguments
// again and so has no reference.
func (r *callRow) setLoggedRef(place uint64, ref string) {
	if ref != "" {
		r.loggedPlace = place
		r.loggedRef = ref
	}
}

func (r *callRow) setJudgement(place uint64, call *events.Call, registry *catalog.Catalog) {
	r.judgementPlace = place
	r.ref = &call.CallRef
	r.call = call
	r.provenance = registry.ProvenanceOf(registry.Key(call.KeyID), call)
	r.tool = registry.Policy.Tools[call.Tool]
	r.observation = nil
}

func (r *callRow) setVerdict(place uint64, decision api.Verdict, why explanation) {
	r.verdictPlace = place
	r.decision = decision
	r.explanation = why
	r.verdicts = append(r.verdicts, []any{place, string(decision)})
}

func (r *callRow) setCharge(place uint64, charge events.BudgetSettled) {
	r.chargePlace = place
	r.charge = charge
	r.costs = append(r.costs, []any{false, place, int64(charge.CostUSD), charge.Estimated})
}

func (r *callRow) setApproval(place uint64, grant events.Grant) {
	r.approvalPlace = place
	r.grant = grant
}

// closePurchase gives a purchase its outcome when its token closes.
func (r *callRow) closePurchase(place uint64) {
	r.chargePlace = place
	r.charge.Outcome = outcomeClosed
}
