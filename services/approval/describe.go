package approval

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/domain/preview"
)

// These limits apply to redacted_arguments, and keep a page of approvals small. The route /arguments has no such limits.
const (
	// maxShownArguments limits the number of arguments.
	maxShownArguments = 30
	// maxShownValueLength limits the characters of one argument's value.
	maxShownValueLength = 2000
	// maxShownNameBytes limits the name of an argument that the policy does not list as visible.
	maxShownNameBytes = 64
)

// showsArguments reports whether the call's arguments are shown, which is while it waits for a decision or to be run.
func (v *view) showsArguments() bool {
	status := v.statusAt(v.now)
	waiting := status == api.ApprovalPending || status == api.ApprovalGranted || status == api.ApprovalBypassed
	return waiting && v.hasArguments() && !v.callClosed && !v.erased
}

// describe returns the approval as the API shows it, except for what is in the payload store. Votes and Questions are
// in the same order as v.votes and v.questions, so that the caller can fill in their text.
func (v *view) describe() api.Approval {
	call := &v.request.Call
	known := v.registry.ProvenanceOf(v.agentKey, call)
	described := api.Approval{
		ApprovalID:        v.ApprovalID,
		Status:            v.statusAt(v.now),
		Cause:             v.request.Cause,
		Tenant:            v.Tenant,
		RunID:             v.RunID,
		CallID:            v.CallID,
		IntentID:          v.IntentID,
		RequestedByUser:   call.User,
		UserAsserted:      call.Asserted.User,
		Agent:             strings.TrimSuffix(call.Agent+"@"+call.AgentVersion, "@"),
		ServiceAccount:    call.ServiceAccount,
		Provenance:        api.Provenance{User: known.User, Agent: known.Agent, ServiceAccount: known.ServiceAccount},
		Tool:              call.Tool,
		Model:             call.Model,
		CostUSD:           v.request.CostUSD,
		Extension:         v.request.Extension,
		EditableArguments: v.editableArguments(),
		EditedBy:          v.currentArguments().User,
		ApprovalPolicy:    v.request.Policy,
		RequestedAt:       v.requestedAt,
		ExpiresAt:         v.expiresAt,
		EndedAt:           v.endedAt,
		SlackError:        v.card.failure, // the API has this one field for the failure of any channel
	}
	if reason := v.request.Flow; reason != nil {
		described.Flows, described.Labels = reason.Flows, reason.Labels
	}
	if v.tool != nil {
		described.RiskTier = string(v.tool.RiskTier)
	}
	if approvalPolicy := v.registry.Policy.Approvals[v.request.Policy]; approvalPolicy != nil {
		described.Approvers = approvalPolicy.Approvers
		described.Quorum = approvalPolicy.Needed()
	}
	switch {
	case !v.isForCall():
		described.Summary = summarizeExtension(v.request.Extension)
	case v.isForPurchase():
		described.TaskID = v.TaskID
		described.Purchase = call.Purchase
		described.Summary = summarizePurchase(v.request)
		described.RedactedArguments = preview.Members(payment.Arguments(v.TaskID, call.Purchase, payment.Memo{}))
	case !v.hasArguments():
		described.Summary = fmt.Sprintf("Let the provider of %s run %s up to %d times, with arguments that Remit does not see",
			call.Model, call.Tool, call.Metering.Uses)
	}
	for _, cast := range v.votes {
		described.Votes = append(described.Votes, api.Vote{User: cast.By.User, Source: cast.By.Source(), Verdict: cast.verdict, Time: cast.at})
	}
	for _, q := range v.questions {
		described.Questions = append(described.Questions, api.Question{
			User: q.asked.By.User, Source: q.asked.By.Source(), Time: q.askedAt, AnsweredAt: q.answeredAt,
		})
	}
	return described
}

func summarizePurchase(request *events.ApprovalRequest) string {
	purchase := &request.Call.Purchase
	ceiling := money.Format(purchase.AmountCeilingMinor, purchase.Currency)
	if purchase.MaxUses > 1 {
		ceiling += fmt.Sprintf(", in up to %d charges", purchase.MaxUses)
	}
	taskTotal := money.Format(request.TaskTotalMinor, purchase.Currency)
	if request.TaskPeriod != "" {
		taskTotal += " for the " + string(request.TaskPeriod)
	}
	return fmt.Sprintf("Pay %s up to %s. That takes the task %s to %s.", purchase.MerchantID, ceiling, request.Call.TaskID, taskTotal)
}

func summarizeExtension(extension *api.Extension) string {
	budget := &extension.Budget
	var increases, usage []string
	if cost := extension.By.CostUSD; cost != nil {
		increases = append(increases, cost.Dollars())
		usage = append(usage, budget.HeldUSD.Add(*budget.SpentUSD).Dollars()+" of "+budget.MaxUSD.Dollars())
	}
	if calls := extension.By.Calls; calls != nil {
		increases = append(increases, fmt.Sprintf("%d calls", *calls))
		usage = append(usage, fmt.Sprintf("%d of %d calls", *budget.HeldCalls+*budget.SpentCalls, *budget.MaxCalls))
	}
	if loops := extension.By.LoopDepth; loops != nil {
		increases = append(increases, fmt.Sprintf("%d loops", *loops))
		usage = append(usage, fmt.Sprintf("%d of %d loops", *budget.LoopDepth, *budget.MaxLoopDepth))
	}
	if sum := extension.By.Sum; sum != nil {
		increases = append(increases, fmt.Sprintf("%s of %s", sum, preview.Line(budget.Sum)))
		usage = append(usage, fmt.Sprintf("%s of %s", budget.HeldSum.Add(*budget.SpentSum), budget.MaxSum))
	}
	if repeats := extension.By.Repeats; repeats != nil {
		increases = append(increases, fmt.Sprintf("%d repeats", *repeats))
		usage = append(usage, fmt.Sprintf("%d of %d repeats", *budget.Repeats, *budget.MaxRepeats))
	}
	owners := []string{"tenant " + budget.Tenant}
	for _, dimension := range slices.Sorted(maps.Keys(budget.Per)) {
		owners = append(owners, dimension+" "+cmp.Or(preview.Line(budget.Per[dimension]), "(none)"))
	}
	return fmt.Sprintf("Raise the limit %s by %s for %s. It has used %s.",
		budget.Name, strings.Join(increases, " and "), strings.Join(owners, ", "), strings.Join(usage, " and "))
}

// shortenArguments applies the limits on redacted_arguments, and reports whether that left anything out. The visible
// arguments are kept in preference to the others. A value that is cut becomes a string, whatever its type was.
func shortenArguments(redacted map[string]json.RawMessage, visible []string) (shown map[string]json.RawMessage, shortened bool) {
	shown = map[string]json.RawMessage{}
	for _, name := range slices.Concat(visible, slices.Sorted(maps.Keys(redacted))) {
		value, given := redacted[name]
		if !given || shown[name] != nil {
			continue
		}
		nameTooLong := len(name) > maxShownNameBytes && !slices.Contains(visible, name)
		if nameTooLong || len(shown) == maxShownArguments {
			shortened = true
			continue
		}
		if text, cut := preview.Shorten(preview.Text(value), maxShownValueLength); cut {
			value, _ = jsonv2.Marshal(text) // cannot fail: the text came from JSON, so it is valid UTF-8
			shortened = true
		}
		shown[name] = value
	}
	return shown, shortened
}
