package approval

import (
	"cmp"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// standingState is what the log says of an approval that has been granted with standing terms. The ledger counts its
// uses and records its end.
type standingState struct {
	// grant is nil for any other approval.
	grant       *events.Grant
	uses        int64
	withdrawnBy string
	// end is empty until standing.ended.
	end     api.StandingStatus
	endedAt time.Time
}

func (g *standingState) expiresAt() time.Time { return g.grant.Time.Add(g.grant.Standing.MaxFor()) }

// statusAt returns the status of a standing approval, and anticipates an end that the ledger is about to record.
func (g *standingState) statusAt(now time.Time) api.StandingStatus {
	switch {
	case g.end != "":
		return g.end
	case g.withdrawnBy != "":
		return api.StandingWithdrawn
	case g.uses >= g.grant.Standing.MaxCalls:
		return api.StandingUsedUp
	case !now.Before(g.expiresAt()):
		return api.StandingExpired
	default:
		return api.StandingActive
	}
}

func (g *standingState) isActive(now time.Time) bool {
	return g.grant != nil && g.statusAt(now) == api.StandingActive
}

// observeStanding folds the ledger's events about standing approvals.
func (s *state) observeStanding(event events.Event) {
	switch data := event.Data.(type) {
	case *events.BudgetReserved:
		if data.Standing != nil && s.byID[data.Standing.ApprovalID] != nil {
			s.byID[data.Standing.ApprovalID].standing.uses = data.Standing.Uses
		}
	case *events.StandingOpened:
		for _, id := range data.Releases {
			if a := s.byID[id]; a != nil && a.status == "" {
				a.coveredBy = data.ApprovalID
				s.endNow(a, api.ApprovalWithdrawn)
			}
		}
	case *events.StandingEnded:
		if a := s.byID[data.ApprovalID]; a != nil {
			a.standing.end = data.Status
			a.standing.endedAt = event.Time
			s.activeStanding[a.Tenant]--
			s.endedStanding = append(s.endedStanding, a)
			s.reviseCard(a)
		}
	}
}

// endEvent returns the approval.ended of an approval that ends without a grant. A denial counts even if the log has it
// just after the standing approval that would have covered the call.
func (a *approval) endEvent(now time.Time) *events.ApprovalEnded {
	if slices.ContainsFunc(a.votes, func(v vote) bool { return v.verdict == api.VoteDeny }) && a.coveredBy != "" {
		return &events.ApprovalEnded{ApprovalRef: a.ApprovalRef, Status: api.ApprovalDenied}
	}
	return &events.ApprovalEnded{ApprovalRef: a.ApprovalRef, Status: a.statusAt(now), CoveredBy: a.coveredBy}
}

var errNoStanding = api.CodeNotFound.Problemf(
	"this key can see no standing approval with this id; `remit approvals standing` lists those that it can")

// operatorScopes let a key see and withdraw every standing approval of its tenants. Each of them already lets it stop
// the same calls, or overrule their approvers.
var operatorScopes = []string{scope.AdminFreeze, scope.AdminKeys, scope.AdminPolicy, scope.ApprovalEmergency}

func (s *state) isOperator(key *catalog.Key) bool {
	return slices.ContainsFunc(operatorScopes, func(held string) bool { return s.Allows(key, held) })
}

// authorizeStandingReader is authorizeReader for standing approvals, which operators see too.
func (s *state) authorizeStandingReader(keyID string, now time.Time) (reader, error) {
	if key, err := s.ActiveKey(keyID, now); err == nil && s.isOperator(key) {
		return reader{Key: key, seesAll: true}, nil
	}
	return s.authorizeReader(keyID, now)
}

// withdrawStanding returns the outcome of a person's attempt to withdraw a standing approval. One person is enough,
// whatever the quorum. Withdrawing one that has ended succeeds without events.
func (s *state) withdrawStanding(approvalID string, by events.Person, now time.Time) outcome {
	a := s.byID[approvalID]
	if a != nil && a.standing.grant == nil {
		a = nil
	}
	isOperator, mayDecide := false, true
	if binding, account := channelAccount(by); account != "" {
		by.User = binding.User(s.Policy, account)
	} else {
		r, err := s.authorizeStandingReader(by.KeyID, now)
		if err != nil {
			return outcome{refusal: err}
		}
		if a == nil || !s.maySee(r, a) {
			return outcome{refusal: errNoStanding}
		}
		by = s.personOf(r.Key, a)
		isOperator, mayDecide = s.isOperator(r.Key), s.Allows(r.Key, scope.ApprovalDecide)
	}
	if a == nil {
		return outcome{refusal: errNoStanding}
	}
	if a.hasInteraction(by) {
		return outcome{refusal: errReplayed}
	}

	act := events.Act{ApprovalRef: a.ApprovalRef, By: by}
	isApprover := mayDecide && s.isApprover(a, by)
	switch {
	case !isApprover && !isOperator:
		reason := "Only an approver of the approval policy " + a.request.Policy + ", or an operator with " + scope.AdminFreeze +
			", can withdraw this standing approval."
		return outcome{events: a.refusalEvents(act, actionWithdraw, reason), refusal: api.CodeForbidden.Problemf("%s", reason)}
	case a.standing.end != "" || a.standing.withdrawnBy != "":
		return accepted()
	default:
		return accepted(&events.ApprovalStandingWithdrawn{Act: act})
	}
}

// listStanding returns one page of the standing approvals that the key may see, oldest first.
func (s *state) listStanding(keyID string, filter commands.StandingFilter, now time.Time) (api.List[api.StandingApproval], error) {
	r, err := s.authorizeStandingReader(keyID, now)
	if err != nil {
		return api.List[api.StandingApproval]{}, err
	}
	tenant, tenantErr := filter.TenantFor(r.Tenant)
	after, cursorErr := commands.After[uint64](filter.Page)
	if err := cmp.Or(tenantErr, cursorErr); err != nil {
		return api.List[api.StandingApproval]{}, err
	}
	if filter.Status != "" && filter.Status != api.StandingActive {
		return api.List[api.StandingApproval]{}, api.CodeInvalid.Problemf("status must be active; leave it out to list all")
	}

	cursorOf := func(a *approval) uint64 { return a.sequence }
	matches := func(a *approval) bool {
		return a.standing.grant != nil && (filter.Status == "" || a.standing.isActive(now)) &&
			policy.IsUnsetOr(tenant, a.Tenant) && !s.isForgotten(a) && s.maySee(r, a) && a.standingInvolves(filter.User)
	}
	describe := func(a *approval) api.StandingApproval { return a.describeStanding(s.Snapshot, now) }
	return commands.PageOf(filter.Page, s.listed, after, cursorOf, matches, describe), nil
}
