package approval

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/preview"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// Bounds on redacted_arguments, so that a page of approvals stays small. /arguments has the whole.
const (
	maxShownValue, maxShownName = 2000, 64
	maxShownArguments           = 30
)

// snapshot is an approval and its registry at one moment.
type snapshot struct {
	approval
	registry   catalog.Snapshot
	requester  *catalog.Key
	supporters []events.Actor
	now        time.Time
}

func (s *state) snapshot(a *approval, now time.Time) *snapshot {
	return &snapshot{approval: *a, registry: s.Snapshot, requester: s.Key(a.KeyID), supporters: s.supporters(a), now: now}
}

func (s *state) get(keyID, id string, now time.Time) (*snapshot, error) {
	who, err := s.viewer(keyID, now)
	if err != nil {
		return nil, err
	}
	if a := s.byID[id]; a != nil && s.shows(a, who) {
		return s.snapshot(a, now), nil
	}
	return nil, errNoApproval
}

var statuses = []api.ApprovalStatus{
	"", api.ApprovalPending, api.ApprovalGranted, api.ApprovalDenied, api.ApprovalExpired, api.ApprovalBypassed, api.ApprovalWithdrawn,
}

// list gives the oldest first.
func (s *state) list(keyID string, filter commands.ApprovalFilter, now time.Time) (page api.List[*snapshot], err error) {
	who, err := s.viewer(keyID, now)
	if err != nil {
		return page, err
	}
	tenant, tenantErr := filter.TenantFor(who.Tenant)
	after, cursorErr := commands.After[uint64](filter.Page)
	if err := cmp.Or(tenantErr, cursorErr); err != nil {
		return page, err
	} else if !slices.Contains(statuses, filter.Status) {
		return page, api.CodeInvalid.Problemf("status must be pending, granted, denied, expired, bypassed or withdrawn")
	}
	return commands.PageOf(filter.Page, s.listed, after, func(a *approval) uint64 { return a.number }, func(a *approval) bool {
		return policy.IsUnsetOr(string(filter.Status), string(a.statusAt(now))) && policy.IsUnsetOr(tenant, a.Tenant) &&
			s.byID[a.ApprovalID] != nil && s.shows(a, who)
	}, func(a *approval) *snapshot { return s.snapshot(a, now) }), nil
}

// showsArguments is true while they wait for a decision, or to be run.
func (c *snapshot) showsArguments() bool {
	status := c.statusAt(c.now)
	return c.hasArguments() && !c.released && !c.erased && (status == api.ApprovalPending || status == api.ApprovalGranted || status == api.ApprovalBypassed)
}

// describe leaves out what the payload store holds. Its votes and questions are in the order of the approval's.
func (c *snapshot) describe() api.Approval {
	call := &c.request.Call
	described := api.Approval{
		ApprovalID: c.ApprovalID, Status: c.statusAt(c.now), Cause: c.request.Cause, Tenant: c.Tenant, RunID: c.RunID, CallID: c.CallID,
		IntentID: c.IntentID, RequestedByUser: call.User, UserAsserted: call.Asserted.User,
		Agent: strings.TrimSuffix(call.Agent+"@"+call.AgentVersion, "@"),
		Tool:  call.Tool, Model: call.Model, CostUSD: c.request.CostUSD, Extension: c.request.Extension,
		EditableArguments: c.editable(), EditedBy: c.current().User, ApprovalPolicy: c.request.Policy,
		RequestedAt: c.requestedAt, ExpiresAt: c.expiresAt, EndedAt: c.endedAt, SlackError: c.card.failure,
	}
	if c.tool != nil {
		described.RiskTier = string(c.tool.RiskTier)
	}
	if approvers := c.registry.Policy.Approvals[c.request.Policy]; approvers != nil {
		described.Approvers, described.Quorum = approvers.Approvers, approvers.Needed()
	}
	if extension := c.request.Extension; extension != nil {
		described.Summary = summarizeExtension(extension)
	} else if c.isOfPurchase() {
		described.TaskID, described.Purchase, described.Summary = c.TaskID, call.Purchase, summarizePurchase(c.request)
		described.RedactedArguments = preview.Members(payment.Arguments(c.TaskID, call.Purchase))
	} else if !c.hasArguments() {
		described.Summary = fmt.Sprintf("Let the provider of %s run %s up to %d times, with arguments that Remit does not see", call.Model, call.Tool, call.Metering.Uses)
	}
	for _, v := range c.votes {
		described.Votes = append(described.Votes, api.Vote{User: v.By.User, Verdict: v.verdict, Time: v.at})
	}
	for _, q := range c.questions {
		described.Questions = append(described.Questions, api.Question{User: q.asked.By.User, Time: q.askedAt, AnsweredAt: q.answeredAt})
	}
	return described
}

func summarizePurchase(request *events.ApprovalRequest) string {
	asked, uses := &request.Call.Purchase, ""
	if asked.MaxUses > 1 {
		uses = fmt.Sprintf(", in up to %d charges", asked.MaxUses)
	}
	return fmt.Sprintf("Pay %s up to %s%s. That takes the task %s to %s.", asked.MerchantID, money.Format(asked.AmountCeilingMinor, asked.Currency),
		uses, request.Call.TaskID, money.Format(request.TaskTotalMinor, asked.Currency))
}

func summarizeExtension(extension *api.Extension) string {
	budget, by := &extension.Budget, extension.By
	var more, used []string
	if by.CostUSD != nil {
		more = append(more, by.CostUSD.Dollars())
		used = append(used, budget.HeldUSD.Add(*budget.SpentUSD).Dollars()+" of "+budget.MaxUSD.Dollars())
	}
	if by.Calls != nil {
		more = append(more, fmt.Sprint(*by.Calls, " calls"))
		used = append(used, fmt.Sprint(*budget.HeldCalls+*budget.SpentCalls, " of ", *budget.MaxCalls, " calls"))
	}
	if by.LoopDepth != nil {
		more = append(more, fmt.Sprint(*by.LoopDepth, " loops"))
		used = append(used, fmt.Sprint(*budget.LoopDepth, " of ", *budget.MaxLoopDepth, " loops"))
	}
	owners := []string{"tenant " + budget.Tenant}
	for _, dimension := range slices.Sorted(maps.Keys(budget.Per)) {
		owners = append(owners, dimension+" "+cmp.Or(preview.Line(budget.Per[dimension]), "(none)"))
	}
	return fmt.Sprintf("Raise the limit %s by %s for %s. It has used %s.",
		budget.Name, strings.Join(more, " and "), strings.Join(owners, ", "), strings.Join(used, " and "))
}

// shorten bounds redacted arguments, the visible ones first. A value that is cut becomes a string.
func shorten(redacted map[string]json.RawMessage, visible []string) (shown map[string]json.RawMessage, shortened bool) {
	shown = map[string]json.RawMessage{}
	for _, name := range slices.Concat(visible, slices.Sorted(maps.Keys(redacted))) {
		value, given := redacted[name]
		if !given || shown[name] != nil {
			continue
		}
		if len(shown) == maxShownArguments || (len(name) > maxShownName && !slices.Contains(visible, name)) {
			shortened = true
			continue
		}
		if text, cut := preview.Shorten(preview.Text(value), maxShownValue); cut {
			value, _ = jsonv2.Marshal(text) // it was decoded from JSON
			shortened = true
		}
		shown[name] = value
	}
	return shown, shortened
}
