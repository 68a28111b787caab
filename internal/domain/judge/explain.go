package judge

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// Explanation is a judgement together with the result of every check.
type Explanation struct {
	Result
	// Checks has one entry for each check of the call's kind, in order, except that each condition has its own. A tool
	// call's last entry is its approval. If the call is denied, the first entry that failed has the Denial.
	Checks []api.Check
}

// Explain judges a call as CallOrObserve does for a call that the gateway does not make itself. It then makes every
// check by itself, and goes on after one has failed.
func Explain(registry catalog.Snapshot, key *catalog.Key, call *events.Call, arguments map[string]any, now time.Time) Explanation {
	return newEvaluation(registry, key, call, arguments).explain(now)
}

// ExplainWithoutArguments is Explain for a call whose arguments are not known. The checks that read them have the
// result api.CheckUnknown, and the judgement assumes that they let the call pass.
func ExplainWithoutArguments(registry catalog.Snapshot, key *catalog.Key, call *events.Call, now time.Time) Explanation {
	e := newEvaluation(registry, key, call, nil)
	e.argumentsUnknown = true
	return e.explain(now)
}

func (e *evaluation) explain(now time.Time) Explanation {
	explained := Explanation{Result: e.enforceOrObserve(nil, now)}
	// Observing cannot let through a call of an unlisted model that there is no way to meter.
	e.observing = e.observing && (e.tool != nil || e.model != nil)
	for _, check := range e.checks() {
		if check.name == conditionsCheck {
			explained.Checks = append(explained.Checks, e.explainConditions()...)
		} else {
			explained.Checks = append(explained.Checks, e.explainCheck(check))
		}
	}
	if e.tool != nil {
		explained.Checks = append(explained.Checks, e.explainApproval())
	}
	return explained
}

func (e *evaluation) explainCheck(c check) api.Check {
	explained := api.Check{Name: c.name, Result: api.CheckNotApplicable}
	if c.needsModel && e.model == nil {
		return explained
	}
	place, applies := c.place(e)
	denied := c.run(e)
	if !applies && denied == nil {
		return explained
	}
	explained.Place = place
	explained.Result = api.CheckPassed
	if (c.name == schemaCheck || c.name == requestCheck) && e.argumentsUnknown {
		explained.Result = api.CheckUnknown
	}
	return e.withDenial(explained, denied, c.hard)
}

// withDenial returns a check with the result that a denial gives it. The denial may be nil.
func (e *evaluation) withDenial(explained api.Check, denied *Denial, hard bool) api.Check {
	if denied == nil {
		return explained
	}
	explained.Result = api.CheckFailed
	if e.observing && !hard {
		explained.Result = api.CheckObserved
	}
	explained.Reason = denied.Reason
	explained.Message = denied.Message
	return explained
}

func (e *evaluation) explainConditions() (explained []api.Check) {
	for place, condition := range e.placedConditions() {
		check := api.Check{Name: conditionsCheck, Result: api.CheckPassed, Place: place, Rule: condition.Require}
		if e.cannotEvaluate(condition.Require) {
			check.Result = api.CheckUnknown
		}
		explained = append(explained, e.withDenial(check, e.checkCondition(condition), guardsPrivatePaths(condition)))
	}
	if explained == nil {
		return []api.Check{{Name: conditionsCheck, Result: api.CheckNotApplicable}}
	}
	return explained
}

// explainApproval explains checkApproval. An approval policy's after_calls is a counter, which the ledger explains.
func (e *evaluation) explainApproval() api.Check {
	explained := api.Check{Name: "approval", Result: api.CheckNotApplicable}
	result := e.checkApproval()
	switch approval := e.tool.Approval; {
	case result.Cause == api.CauseScope:
		explained.Place = e.restrictionPlace(scope.NeedsApproval)
		explained.Message = "The key's scopes make every call of this tool need approval."
	case result.Cause == api.CauseTool:
		explained.Place = e.toolPlace("approval_policy")
		explained.Message = "Every call of this tool needs approval."
		if e.tool.ApprovalPolicy == "" {
			explained.Place = e.toolPlace("risk_tier")
			explained.Message = "Every call of a tool with the risk tier " + string(e.tool.RiskTier) + " needs approval."
		}
	case approval != nil && approval.When != "":
		explained.Place = api.PolicyPlace{Section: "approval_policies", ID: approval.Name, Field: "when"}
		explained.Rule = approval.When
		explained.Result = api.CheckPassed
		if e.cannotEvaluate(approval.When) {
			explained.Result = api.CheckUnknown
		}
		if result.Cause != "" {
			explained.Message = "This call needs approval, because the rule is true of it."
		}
	case result.Denial != nil:
		explained.Place = e.toolPlace("visible_arguments")
	}
	if result.Cause != "" {
		explained.Reason = api.ReasonApprovalRequired
		explained.Result = api.CheckWaits
		if e.observing {
			explained.Result = api.CheckObserved
		}
	}
	return e.withDenial(explained, result.Denial, false)
}
