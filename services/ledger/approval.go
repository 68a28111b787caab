package ledger

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// MaxTenantApprovals bounds the approvals that are open in one tenant, and MaxApprovals those in all.
const MaxTenantApprovals, MaxApprovals = 20_000, 100_000

// sought is an approval that the ledger has opened, and not yet seen the end of.
type sought struct {
	events.ApprovalRef
	expiresAt time.Time

	// These are set if it would extend a count.
	limit *policy.Counter
	key   counterKey
	calls map[string]bool
}

// approvals is what the ledger knows of them. The approval service ends each one.
type approvals struct {
	byID      map[string]*sought
	byCounter map[counterKey]*sought
	inTenant  map[string]int
	// granted holds the extensions that have yet to be recorded.
	granted []*sought
}

// ruleExtend asks only if one extension would make room.
func (t *trial) ruleExtend() ruling {
	if t.after.exceeds(t.most().Plus(*t.limit.ExtendBy)) {
		return t.refuse(t.most(), "An extension would not make room for it, so nobody is asked.")
	}
	return ruling{extend: true}
}

// askToExtend joins the count's open extension, if it has one.
func (s *state) askToExtend(t *trial) ruling {
	open := s.approvals.byCounter[t.key]
	switch {
	case open == nil:
		extension := &api.Extension{Budget: describeBudget(t.limit, t.key, t.before, t.now), By: api.Amounts(*t.limit.ExtendBy)}
		return s.open(t.request, &events.ApprovalRequest{Cause: api.CauseLimit, Extension: extension}, t.now)
	case len(open.calls) >= MaxQueue && !open.calls[t.CallID]:
		return t.refuse(t.most(), fmt.Sprintf("%d calls already wait for its extension.", MaxQueue))
	default:
		return ruling{deferred: &events.BudgetDeferred{
			Reason: api.ReasonApprovalRequired, Limit: t.limit.Name, ApprovalID: open.ApprovalID, ExpiresAt: open.expiresAt,
		}}
	}
}

// askToApprove leaves an approval that has just ended to authorization, which sees that end too.
func (s *state) askToApprove(r *request, cause api.ApprovalCause, now time.Time) ruling {
	if r.Approval.Open == "" {
		return s.open(r, &events.ApprovalRequest{Cause: cause, ToolHash: r.tool.EntryHash(), Edit: r.Approval.Edit}, now)
	}
	open := cmp.Or(s.approvals.byID[r.Approval.Open], &sought{expiresAt: now})
	return ruling{deferred: &events.BudgetDeferred{Reason: api.ReasonApprovalRequired, ApprovalID: r.Approval.Open, ExpiresAt: open.expiresAt}}
}

func (s *state) open(r *request, asked *events.ApprovalRequest, now time.Time) ruling {
	approvers, limit := r.rules.ApprovalFor(r.tool), ""
	if asked.Extension != nil {
		approvers, limit = r.rules.ApprovalFor(nil), asked.Extension.Budget.Name
	}
	switch {
	case approvers == nil:
		return undecidable("This call needs an approval, and the policy has no approval policy named default.")
	case s.approvals.inTenant[r.Tenant] >= MaxTenantApprovals || len(s.approvals.byID) >= MaxApprovals:
		return undecidable("This call needs an approval, and too many are waiting already. Ask again later, with a new intent_id.")
	}
	demand, _ := r.demand()
	asked.Call, asked.Policy, asked.CostUSD = r.Call, approvers.Name, demand.held
	sum := sha256.Sum256([]byte(r.CallID + r.eventID))
	return ruling{deferred: &events.BudgetDeferred{
		Reason: api.ReasonApprovalRequired, Limit: limit, ExpiresAt: now.Add(approvers.Expiry()),
		ApprovalID: "appr_" + hex.EncodeToString(sum[:12]), Opens: asked,
	}}
}

func (a *approvals) applyDeferred(r *request, deferred *events.BudgetDeferred) {
	if deferred.Opens != nil {
		opened := &sought{ApprovalRef: events.ApprovalRef{ApprovalID: deferred.ApprovalID, CallRef: r.CallRef}, expiresAt: deferred.ExpiresAt}
		if at := r.indexOf(deferred.Limit); at >= 0 {
			opened.limit, opened.key, opened.calls = r.limits[at], r.keys[at], map[string]bool{}
			a.byCounter[opened.key] = opened
		}
		a.byID[opened.ApprovalID] = opened
		a.inTenant[r.Tenant]++
	}
	if open := a.byID[deferred.ApprovalID]; open != nil && open.limit != nil {
		open.calls[r.CallID] = true
	}
}

// observeEnd takes a grant only if it was given under the approval policy that holds at its place in the log.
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

func (s *state) extend(now time.Time) events.Data {
	if len(s.approvals.granted) == 0 {
		return nil
	}
	next := s.approvals.granted[0]
	return &events.BudgetExtended{ApprovalRef: next.ApprovalRef, Limit: next.limit.Name, By: api.Amounts(*next.limit.ExtendBy), Until: windowEnd(next.limit, now)}
}

func (s *state) applyExtended(extended *events.BudgetExtended, now time.Time) error {
	at := slices.IndexFunc(s.approvals.granted, func(granted *sought) bool { return granted.ApprovalID == extended.ApprovalID })
	if at < 0 {
		return fmt.Errorf("the ledger extends a budget by %s, which was never granted", extended.ApprovalID)
	}
	granted := s.approvals.granted[at]
	s.approvals.granted = slices.Delete(s.approvals.granted, at, at+1)
	if count := s.openCounter(granted.limit, granted.key, s.runs[runKey{granted.Tenant, granted.RunID}], now); count != nil {
		count.extensions = slices.DeleteFunc(count.extensions, func(earlier *events.BudgetExtended) bool { return isOver(earlier.Until, now) })
		count.extensions = append(count.extensions, extended)
	}
	return nil
}
