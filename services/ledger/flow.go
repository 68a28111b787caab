package ledger

import (
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// checkFlows reports what each flow that covers a call's tool says about the call. The run may be nil.
func (s *state) checkFlows(r *request, current *run, now time.Time, report func(finding)) {
	if r.tool == nil {
		return
	}
	for _, flow := range r.tool.Flows {
		found := finding{Check: api.Check{Name: "flow", Result: api.CheckPassed, Place: api.PolicyPlace{Section: "flows", ID: flow.Name}}}
		switch labels := s.labelsFor(flow, r, current, now); {
		case labels == nil:
		case flow.Action == policy.FlowAskApproval:
			found.Result, found.Reason, found.cause = api.CheckWaits, api.ReasonApprovalRequired, api.CauseFlow
			found.Message = "The flow " + flow.Name + " asks a person about " + r.Tool + " after " + describeLabels(labels, r.RunID) + "."
		default:
			found.Result, found.Reason = api.CheckFailed, api.ReasonFlowBlocked
			found.Message = "The flow " + flow.Name + " stops " + r.Tool + " after " + describeLabels(labels, r.RunID) +
				". Do not retry it or look for another way; tell the user what you could not do."
		}
		report(found)
	}
}

// labelsFor returns the labels that a flow comes after, each with the call that gave it, or nil if any is missing. The
// run may be nil.
func (s *state) labelsFor(flow *policy.Flow, r *request, current *run, now time.Time) []api.Label {
	for _, name := range flow.After {
		if _, found := s.findLabel(name, flow, r, current, now); !found {
			return nil
		}
	}
	labels := make([]api.Label, len(flow.After))
	for i, name := range flow.After {
		labels[i], _ = s.findLabel(name, flow, r, current, now)
	}
	return labels
}

// findLabel returns where a label comes from, if it counts for a call under a flow. The call's own labels count, because
// one tool can both read and send. So do those of the other hosted tools in its model call, which the provider runs in
// any order without asking again.
func (s *state) findLabel(name string, flow *policy.Flow, r *request, current *run, now time.Time) (api.Label, bool) {
	if taken := current.label(name); taken != nil {
		return api.Label{Label: name, Tool: taken.tool, CallID: taken.callID, RunID: r.RunID, Time: taken.at}, true
	}
	if kept := s.wideLabels.find(r, flow, name, now); kept != nil {
		return kept.Label, true
	}
	if cleared := r.Approval.Flow; cleared != nil && slices.Contains(cleared.Held.Flows, flow.Name) {
		for _, label := range cleared.Held.Labels {
			if label.Label == name && label.CallID != "" {
				return label, true
			}
		}
	}
	if slices.Contains(r.tool.Gives, name) {
		return api.Label{Label: name, Tool: r.Tool}, true
	}
	for other := range strings.FieldsSeq(r.Metering.Beside) {
		if slices.Contains(r.rules.RulesFor(other).Gives, name) {
			return api.Label{Label: name, Tool: other}, true
		}
	}
	return api.Label{}, false
}

// describeLabels lists labels for a message to the agent, with the tool that gave each. It does not name other runs.
func describeLabels(labels []api.Label, runID string) string {
	parts := make([]string, len(labels))
	for i, label := range labels {
		where := "in another run"
		switch label.RunID {
		case "":
			where = "in this call"
		case runID:
			where = "earlier in this run"
		}
		parts[i] = label.Label + " (from " + label.Tool + ", " + where + ")"
	}
	return strings.Join(parts, " and ")
}

// askAboutFlows answers a call that flows hold and no rule refuses. Each approval policy that the flows or the call's own
// cause need is asked in turn, so that a flow never replaces stricter approvers. Only an approval that showed these flows
// and labels counts. Once all have granted it, the call has the limits' verdict.
func (s *state) askAboutFlows(all *combinedVerdict, r *request, now time.Time) verdict {
	var needed []*policy.ApprovalPolicy
	if all.needsApproval || (r.Approval.Cause != "" && r.Approval.Cause != api.CauseEdit) {
		needed = append(needed, r.rules.ApprovalFor(r.tool))
	}
	reason := new(events.FlowReason)
	current := s.runs[runKey{r.Tenant, r.RunID}]
	for _, flow := range r.tool.Flows {
		labels := s.labelsFor(flow, r, current, now)
		if labels == nil {
			continue
		}
		needed = append(needed, r.rules.ApprovalForFlow(flow, r.tool))
		reason.Flows = append(reason.Flows, flow.Name)
		for _, label := range labels {
			if !slices.Contains(reason.LabelNames(), label.Label) {
				reason.Labels = append(reason.Labels, label)
			}
		}
	}

	for _, approvers := range needed {
		switch shown := r.approvalThatShowed(reason, approvers); {
		case shown == nil:
			asked := &events.ApprovalRequest{Cause: api.CauseFlow, ToolHash: r.tool.EntryHash(), Edit: r.Approval.Edit, Flow: reason}
			return s.openApprovalUnder(approvers, r, asked, now)
		case shown.Grant == nil:
			return s.waitFor(shown.ApprovalID, now)
		}
	}
	return all.verdict
}

// approvalThatShowed returns the call's approval under an approval policy, if its approvers were shown all of a reason's
// flows and labels, and otherwise nil. The approval policy may be nil.
func (r *request) approvalThatShowed(reason *events.FlowReason, approvers *policy.ApprovalPolicy) *events.FlowApproval {
	if r.Approval.Flow == nil || approvers == nil {
		return nil
	}
	for _, approval := range r.Approval.Flow.Approvals {
		if approval.Policy == approvers.Name && containsAll(approval.Flows, reason.Flows) && containsAll(approval.Labels, reason.LabelNames()) {
			return &approval
		}
	}
	return nil
}

func containsAll(list, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(name string) bool { return !slices.Contains(list, name) })
}
