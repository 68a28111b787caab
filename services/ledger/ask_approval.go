package ledger

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

const (
	// MaxTenantApprovals limits the approvals that are open in one tenant.
	//remit:limit Approvals | count | Open approvals in one tenant
	MaxTenantApprovals = 20_000
	// MaxApprovals limits the approvals that are open in all tenants together.
	//remit:limit Approvals | count | Open approvals in all tenants together
	MaxApprovals = 100_000
)

// pendingApproval is an approval that the ledger has opened and that has not ended yet.
type pendingApproval struct {
	events.ApprovalRef
	expiresAt time.Time
	// basis is set only if the approval may be made standing.
	basis *standingBasis

	// These are set only if the approval would extend a limit: the limit, its counter, and the ids of the calls that
	// wait for the extension.
	limit *policy.Counter
	key   counterKey
	calls map[string]bool
}

// approvals tracks the open approvals. The ledger opens each one, and the approval service ends it.
type approvals struct {
	byID      map[string]*pendingApproval
	byCounter map[counterKey]*pendingApproval
	inTenant  map[string]int
	// granted holds the extensions that approvers have granted and whose budget.extended is still to be recorded.
	granted []*pendingApproval
}

func newApprovals() approvals {
	return approvals{
		byID:      map[string]*pendingApproval{},
		byCounter: map[counterKey]*pendingApproval{},
		inTenant:  map[string]int{},
	}
}

// checkExtend handles a call that does not fit a limit with on_limit: ask_approval. An approver is asked only if one
// extension would make room for the call.
func (c *limitCheck) checkExtend() verdict {
	if c.after.exceeds(c.effectiveMax().Plus(*c.limit.ExtendBy)) {
		return c.refuse(c.effectiveMax(), "An extension would not make room for it, so nobody is asked.")
	}
	return verdict{extend: true}
}

// askToExtend defers a call until its limit is extended. All the calls that wait for one counter share one approval.
func (s *state) askToExtend(c *limitCheck) verdict {
	open := s.approvals.byCounter[c.key]
	switch {
	case open == nil:
		extension := &api.Extension{Budget: describeBudget(c.limit, c.key, c.before, c.now), By: api.Amounts(*c.limit.ExtendBy)}
		return s.openApproval(c.request, &events.ApprovalRequest{Cause: api.CauseLimit, Extension: extension}, c.now)
	case len(open.calls) >= MaxQueue && !open.calls[c.CallID]:
		return c.refuse(c.effectiveMax(), fmt.Sprintf("%d calls already wait for its extension.", MaxQueue))
	default:
		return verdict{deferred: &events.BudgetDeferred{
			Reason: api.ReasonApprovalRequired, Limit: c.limit.Name, ApprovalID: open.ApprovalID, ExpiresAt: open.expiresAt,
		}}
	}
}

// askToApprove defers a call until a person approves it, and opens an approval unless the call has one. That approval
// may have ended since the call was judged. The call is deferred to it all the same, because authorization sees the end
// too and acts on it.
func (s *state) askToApprove(r *request, cause api.ApprovalCause, now time.Time) verdict {
	if r.Approval.Open == "" {
		asked := &events.ApprovalRequest{Cause: cause, ToolHash: r.tool.EntryHash(), Edit: r.Approval.Edit}
		asked.Standing = r.standingOffer(cause)
		return s.openApproval(r, asked, now)
	}
	return s.waitFor(r.Approval.Open, now)
}

// waitFor defers a call to an approval that has been opened for it.
func (s *state) waitFor(approvalID string, now time.Time) verdict {
	deferred := &events.BudgetDeferred{Reason: api.ReasonApprovalRequired, ApprovalID: approvalID, ExpiresAt: now}
	if open := s.approvals.byID[approvalID]; open != nil {
		deferred.ExpiresAt = open.expiresAt
	}
	return verdict{deferred: deferred}
}

// openApproval is openApprovalUnder the tool's approval policy. An extension always goes to the default one.
func (s *state) openApproval(r *request, asked *events.ApprovalRequest, now time.Time) verdict {
	if asked.Extension != nil {
		return s.openApprovalUnder(r.rules.ApprovalFor(nil), r, asked, now)
	}
	return s.openApprovalUnder(r.rules.ApprovalFor(r.tool), r, asked, now)
}

// openApprovalUnder completes an approval request, and returns the deferral that opens it. The approval's id is derived
// from the call and its intent.cleared, since a rule has no source of randomness. The approval policy may be nil.
func (s *state) openApprovalUnder(approvers *policy.ApprovalPolicy, r *request, asked *events.ApprovalRequest, now time.Time) verdict {
	var limit string
	if asked.Extension != nil {
		limit = asked.Extension.Budget.Name
	}
	switch {
	case approvers == nil:
		return undecidable("This call needs an approval, and the policy has no approval policy named default.")
	case s.approvals.inTenant[r.Tenant] >= MaxTenantApprovals || len(s.approvals.byID) >= MaxApprovals:
		return undecidable("This call needs an approval, and too many are waiting already. Ask again later, with a new intent_id.")
	}
	demand, _ := r.demand()
	asked.Call = r.Call
	asked.Policy = approvers.Name
	asked.CostUSD = demand.held
	sum := sha256.Sum256([]byte(r.CallID + r.eventID))
	return verdict{deferred: &events.BudgetDeferred{
		Reason: api.ReasonApprovalRequired, Limit: limit, ExpiresAt: now.Add(approvers.Expiry()),
		ApprovalID: "appr_" + hex.EncodeToString(sum[:12]), Opens: asked,
	}}
}

// applyDeferred tracks the approval that a deferral opens, and adds the call to the extension that it waits for, if
// any.
func (a *approvals) applyDeferred(r *request, deferred *events.BudgetDeferred) {
	if deferred.Opens != nil {
		opened := &pendingApproval{
			ApprovalRef: events.ApprovalRef{ApprovalID: deferred.ApprovalID, CallRef: r.CallRef},
			expiresAt:   deferred.ExpiresAt,
		}
		if at := r.indexOf(deferred.Limit); at >= 0 {
			opened.limit, opened.key = r.limits[at], r.keys[at]
			opened.calls = map[string]bool{}
			a.byCounter[opened.key] = opened
		}
		a.byID[opened.ApprovalID] = opened
		a.inTenant[r.Tenant]++
	}
	if open := a.byID[deferred.ApprovalID]; open != nil && open.limit != nil {
		open.calls[r.CallID] = true
	}
}

// observeEnd stops tracking an approval. A granted extension counts only if it was granted under the approval policy
// that is in force at this position in the log.
func (a *approvals) observeEnd(end *events.ApprovalEnded, rules *policy.Policy) {
	ended := a.byID[end.ApprovalID]
	if ended == nil {
		return
	}
	delete(a.byID, end.ApprovalID)
	a.inTenant[ended.Tenant]--
	if ended.limit == nil {
		return
	}
	delete(a.byCounter, ended.key)
	if end.Grant != nil && end.Grant.PolicyHash == rules.ApprovalFor(nil).Hash() {
		a.granted = append(a.granted, ended)
	}
}

// extend returns budget.extended for the oldest granted extension, or nil. An extension lasts until the window ends.
func (s *state) extend(now time.Time) events.Data {
	if len(s.approvals.granted) == 0 {
		return nil
	}
	next := s.approvals.granted[0]
	return &events.BudgetExtended{
		ApprovalRef: next.ApprovalRef,
		Limit:       next.limit.Name,
		By:          api.Amounts(*next.limit.ExtendBy),
		Until:       windowEnd(next.limit, now),
	}
}

func (s *state) applyExtended(extended *events.BudgetExtended, now time.Time) error {
	at := slices.IndexFunc(s.approvals.granted, func(p *pendingApproval) bool { return p.ApprovalID == extended.ApprovalID })
	if at < 0 {
		return fmt.Errorf("the ledger extends a budget by %s, which was never granted", extended.ApprovalID)
	}
	granted := s.approvals.granted[at]
	s.approvals.granted = slices.Delete(s.approvals.granted, at, at+1)
	if count := s.openCounter(granted.limit, granted.key, s.runs[runKey{granted.Tenant, granted.RunID}], now); count != nil {
		count.extensions = slices.DeleteFunc(count.extensions, func(e *events.BudgetExtended) bool { return isOver(e.Until, now) })
		count.extensions = append(count.extensions, extended)
	}
	return nil
}
