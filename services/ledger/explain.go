package ledger

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// explain returns what reserve would answer to a cleared intent, and what each of its limits says. The answer is never
// applied, so nothing is held and no approval is opened.
func (s *state) explain(keyID string, question commands.LimitsQuestion, now time.Time) (explained api.Explanation, err error) {
	cleared := *question.Cleared
	cleared.Deadline = now
	if !question.NamesRun {
		cleared.RunID = cmp.Or(s.runOfBranch(&cleared.Call), cleared.RunID)
	}
	current := s.runs[runKey{cleared.Tenant, cleared.RunID}]
	if err := s.authorizeExplanation(keyID, question, current, now); err != nil {
		return explained, err
	}
	if s.PolicyVersion > cleared.RegistryVersion {
		return explained, api.CodePolicyChanged.Problemf("the policy changed while the call was being explained; ask again")
	}

	r := s.newRequest(&cleared, "")
	r.namesNoRun = !question.NamesRun
	answer := s.reserve(r, now)
	explained = r.explainAnswer(answer)
	r = s.asItWouldRun(r, current, now)
	if refused := s.refuseSubAgent(r, current); refused != nil {
		check := api.Check{Name: "delegation", Result: api.CheckFailed, Reason: refused.Reason, Message: refused.Message}
		explained.Checks = append(explained.Checks, check)
	}
	if refused := s.disputes.refusal(&r.Call); refused != nil {
		check := api.Check{Name: "disputes", Result: api.CheckFailed, Reason: refused.Reason, Message: refused.Message}
		explained.Checks = append(explained.Checks, check)
	}
	explained.Checks = append(explained.Checks, s.explainHistory(r, current, now)...)
	if r.tool != nil || r.model != nil { // otherwise there is no price to check
		for i := range r.limits {
			explained.Checks = append(explained.Checks, s.explainLimit(r, current, i, now))
		}
	}
	for _, u := range r.uncounted {
		explained.Checks = append(explained.Checks, u.explain())
	}
	explained.Checks = append(explained.Checks, s.explainStanding(r, answer, now)...)
	if question.NamesRun && current == nil {
		explained.Unknown = append(explained.Unknown, "No run "+cleared.RunID+" is open, so the call is taken to be its first.")
	}
	return explained, nil
}

// authorizeExplanation lets an operator ask about any call in a tenant that it sees. Any other key may ask about its own
// call, and may name only a run that it has called in, as when it lists budgets. The run may be nil.
func (s *state) authorizeExplanation(keyID string, question commands.LimitsQuestion, current *run, now time.Time) error {
	asker, err := s.ActiveKey(keyID, now)
	switch {
	case err != nil:
		return err
	case s.ExplainsOthers(asker) && asker.Sees(question.Cleared.Tenant):
		return nil
	case question.Cleared.KeyID != keyID:
		return api.CodeForbidden.Problemf("this key may ask only about its own calls")
	case question.NamesRun && asker.RunID == "" && (current == nil || !current.hasCaller(asker.Top().KeyID)):
		return errNoRun
	default:
		return nil
	}
}

// explainAnswer returns the decision that follows from the ledger's answer to the request.
func (r *request) explainAnswer(answer events.Data) api.Explanation {
	switch answer := answer.(type) {
	case *events.BudgetReserved:
		return api.Explanation{Decision: api.Allow, Would: answer.Would, Reduced: answer.Reduced}
	case *events.BudgetRefused:
		return api.Explanation{Decision: api.Deny, Reason: answer.Reason, Message: answer.Message, Limit: answer.Limit}
	case *events.BudgetDeferred:
		if answer.Reason == api.ReasonApprovalRequired {
			return api.Explanation{Decision: api.Pending, Reason: answer.Reason, Limit: answer.Limit, Approval: r.whoIsAsked(answer)}
		}
		return api.Explanation{Decision: api.Pending, Reason: answer.Reason, Limit: answer.Limit}
	default:
		return api.Explanation{Decision: api.Deny, Reason: api.ReasonUndecidable}
	}
}

// whoIsAsked describes the approval that a deferral opens, or the extension that it joins. The user for whom the call is
// made can vote only if the approval policy lists the requester, and only if that name is trusted.
func (r *request) whoIsAsked(deferred *events.BudgetDeferred) *api.ExplainedApproval {
	cause, asked := api.CauseLimit, r.rules.ApprovalFor(nil)
	if deferred.Opens != nil {
		cause, asked = deferred.Opens.Cause, r.rules.Approvals[deferred.Opens.Policy]
	}
	if asked == nil {
		return nil
	}
	approvers := slices.DeleteFunc(slices.Clone(asked.Approvers), func(user string) bool {
		return user == policy.Requester || (user == r.User && !asked.AsksRequester())
	})
	if requester := r.Verified().User; requester != "" && asked.AsksRequester() && !slices.Contains(approvers, requester) {
		approvers = append(approvers, requester)
	}
	return &api.ExplainedApproval{
		Cause: cause, Policy: asked.Name, Approvers: approvers, Quorum: int64(asked.Needed()), SlackChannel: asked.SlackChannel,
	}
}

// explainLimit returns what the limit r.limits[i] says about the call by itself. The run may be nil.
func (s *state) explainLimit(r *request, current *run, i int, now time.Time) api.Check {
	limit := r.limits[i]
	demand, _ := r.demand()
	c := s.newLimitCheck(r, current, limit, r.keys[i], demand, now)
	c.before.callID = "" // nobody has made this call
	check := api.Check{
		Name: "limit", Result: api.CheckPassed, Place: placeOfLimit(limit), Budget: new(describeBudget(limit, c.key, c.before, now)),
	}
	if limit.Observe {
		if would := s.tryLimit(r, current, limit, c.key, now); would != nil {
			check.Result, check.Reason, check.Message = api.CheckObserved, would.Reason, would.Message
		}
		return check
	}
	switch found := s.checkLimit(&c); {
	case found.refused != nil:
		check.Result, check.Reason, check.Message = api.CheckFailed, found.refused.Reason, found.refused.Message
	case found.deferred != nil:
		check.Result, check.Reason, check.Message = api.CheckWaits, found.deferred.Reason, "The call would wait in the limit's queue."
	case found.extend:
		check.Result, check.Reason, check.Message = api.CheckWaits, api.ReasonApprovalRequired, "An approver must extend the limit."
	case found.needsApproval:
		check.Result, check.Reason, check.Message = api.CheckWaits, api.ReasonApprovalRequired, "Further calls need approval."
		if r.Observation != nil {
			check.Result = api.CheckObserved
		}
	case found.reduced:
		check.Message = "The call would pass with its arguments lowered."
	case found.wrapUp:
		check.Message = "The call would pass as the run's last, to wrap up."
	}
	return check
}

// placeOfLimit returns where the policy has a counter's limit. The name of a counter that a tool or an approval policy
// implies is the entry's id, a colon and the field.
func placeOfLimit(limit *policy.Counter) api.PolicyPlace {
	switch id, field, isImplied := strings.Cut(limit.Name, ":"); {
	case isCap(limit):
		return api.PolicyPlace{}
	case limit.Approval != "":
		return api.PolicyPlace{Section: "approval_policies", ID: limit.Approval, Field: "after_calls"}
	case isImplied:
		return api.PolicyPlace{Section: "tools", ID: id, Field: field}
	default:
		return api.PolicyPlace{Section: "limits", ID: limit.Name}
	}
}
