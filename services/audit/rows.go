package audit

import (
	"cmp"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/catalog"
	"github.com/remit-gateway/remit/internal/ident"
	"github.com/remit-gateway/remit/internal/policy"
)

const (
	// outcomeExpired is the outcome of a call that nobody completed.
	outcomeExpired api.Outcome = "expired"
	// outcomeClosed is that of a purchase whose token can no longer be used.
	outcomeClosed api.Outcome = "closed"
)

// batch is the rows that some commits give. They follow from those commits and the registry alone,
// so a projection can start anywhere in the log.
type batch struct {
	events, approvals, payments []eventRow
	calls                       []*callRow
	byID                        map[string]*callRow
	keys                        []keyRow
	bytes                       int
	last                        *events.Commit
}

type eventRow struct {
	commit     *events.Commit
	ordinal    int
	event      events.Event
	ref        events.CallRef
	void       bool
	approvalID string
}

// callRow is what a batch knows of one call. Each part has the place in the log that it comes from, or 0.
type callRow struct {
	call events.Call

	judgedAt uint64
	tool     *policy.ToolRules

	decidedAt uint64
	decision  api.Verdict
	refusal   events.BudgetRefused
	hold      api.USD
	reduced   bool

	askedOn uint64
	grant   events.Grant // only its id until it is granted

	loggedAt  uint64
	loggedRef string

	chargedAt uint64
	charge    events.BudgetSettled
}

func (b *batch) add(commit *events.Commit, registry *catalog.Catalog) error {
	decoded, err := commit.Events()
	if err != nil {
		return err
	}
	for ordinal, event := range decoded {
		row := eventRow{commit: commit, ordinal: ordinal, event: event, ref: refOf(event.Data)}
		if _, closes := event.Data.(*events.TokenClosed); isOfPayment(event.Data) {
			if b.payments = append(b.payments, row); closes {
				call := b.call(row.ref)
				call.chargedAt, call.charge.Outcome = commit.Position<<16|uint64(ordinal), outcomeClosed
			}
		} else if row.ref.CallID != "" {
			row.void = !b.call(row.ref).add(event.Data, commit.Position<<16|uint64(ordinal), registry)
		} else if err := b.addChange(event, registry); err != nil {
			return err
		}
		b.events = append(b.events, row)
		if row.approvalID = approvalOf(event.Data); row.approvalID != "" {
			b.approvals = append(b.approvals, row)
		}
	}
	b.bytes, b.last = b.bytes+len(commit.Bytes), commit
	return nil
}

func (b *batch) call(ref events.CallRef) *callRow {
	row := b.byID[ref.CallID]
	if row == nil {
		if b.byID == nil {
			b.byID = map[string]*callRow{}
		}
		row = &callRow{call: events.Call{CallRef: ref}}
		b.byID[ref.CallID], b.calls = row, append(b.calls, row)
	}
	return row
}

// add takes in an event, and reports whether it counts.
func (r *callRow) add(data events.Data, place uint64, registry *catalog.Catalog) (counts bool) {
	judge := func(call *events.Call, loggedRef string) bool {
		if loggedRef != "" { // a judgement that is made again logs nothing anew
			r.loggedAt, r.loggedRef = place, loggedRef
		}
		if registry.Voids(call) {
			return false
		}
		r.call, r.judgedAt, r.tool = *call, place, registry.Policy.Tools[call.Tool]
		return true
	}
	switch data := data.(type) {
	case *events.IntentCleared:
		if !judge(&data.Call, data.LoggedRef) {
			return false
		} else if grant := cmp.Or(data.Approval.Grant, data.Approval.Extension); grant != nil {
			if r.askedOn, r.grant = place, *grant; grant != data.Approval.Grant {
				r.grant.ArgumentsDigest = "" // a budget's extension approves no arguments
			}
		}
	case *events.IntentDismissed:
		r.decidedAt, r.decision, r.refusal = place, api.Deny, events.BudgetRefused{Reason: data.Reason, Message: data.Message}
	case *events.IntentDenied:
		if !judge(&data.Call, data.LoggedRef) {
			return false
		}
		r.decidedAt, r.decision, r.refusal = place, api.Deny, events.BudgetRefused{Reason: data.Reason, Message: data.Message}
	case *events.BudgetRefused:
		if data.Reason == events.ReasonDeadlinePassed {
			return false
		}
		r.decidedAt, r.decision, r.refusal = place, api.Deny, *data
	case *events.BudgetReserved:
		r.decidedAt, r.decision, r.refusal, r.hold = place, api.Allow, events.BudgetRefused{}, data.HoldUSD
		r.refusal.Limit, r.reduced = strings.Join(data.Exceeds, ", "), data.Reduced
	case *events.BudgetDeferred:
		r.decidedAt, r.decision, r.refusal = place, api.Pending, events.BudgetRefused{Reason: data.Reason, Limit: data.Limit}
		if data.ApprovalID != "" {
			r.askedOn, r.grant = place, events.Grant{ApprovalID: data.ApprovalID}
		}
	case *events.BudgetLapsed:
		r.decidedAt, r.decision = place, api.Deny
		r.refusal = events.BudgetRefused{Reason: api.ReasonLimitReached, Limit: data.Limit, Message: "It was queued, and never took its turn."}
	case *events.BudgetExpired:
		r.chargedAt, r.charge = place, events.BudgetSettled{Outcome: outcomeExpired, CostUSD: data.CostUSD, Estimated: true}
	case *events.BudgetSettled:
		r.chargedAt, r.charge = place, *data
	}
	return true
}

const eventColumns = "position, ordinal, time, id, service, type, tenant, run_id, call_id, void, data"

func (r *eventRow) values() []any {
	service := strings.TrimSuffix(strings.TrimPrefix(r.commit.Subject, "remit.log."), ".0")
	return []any{
		r.commit.Position, uint16(r.ordinal), r.event.Time, r.event.ID, service, r.event.Data.Type(),
		r.ref.Tenant, r.ref.RunID, r.ref.CallID, r.void, r.commit.StoredData(r.ordinal),
	}
}

const approvalColumns = "position, ordinal, time, approval_id, type, tenant, run_id, call_id, data"

func (r *eventRow) approvalValues() []any {
	return []any{
		r.commit.Position, uint16(r.ordinal), r.event.Time, r.approvalID, events.Name(r.event.Data),
		r.ref.Tenant, r.ref.RunID, r.ref.CallID, r.commit.StoredData(r.ordinal),
	}
}

const paymentColumns = "position, ordinal, time, type, tenant, run_id, call_id, data"

func (r *eventRow) paymentValues() []any {
	return []any{
		r.commit.Position, uint16(r.ordinal), r.event.Time, events.Name(r.event.Data), r.ref.Tenant, r.ref.RunID, r.ref.CallID, r.commit.StoredData(r.ordinal),
	}
}

const callColumns = `time, call_id, tenant, run_id, key_id, intent_id, role, team, service_account, workspace, user, customer,
	agent, agent_version, prompt_version, model, tool, operation, arguments_digest, judgement, verdict, charge,
	latency_ms, retries, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, notes_ref, reduced, uses, approval, logged, purchase, entry`

var noTool = &policy.ToolRules{Tool: new(policy.Tool)}

func (r *callRow) values() []any {
	call, tool, charge := &r.call, r.tool, &r.charge
	if tool == nil {
		tool = noTool
	}
	return []any{
		r.askedAt(), call.CallID, call.Tenant, call.RunID, call.KeyID, call.IntentID, call.Role, call.Team, call.ServiceAccount,
		call.Workspace, call.User, call.Customer, call.Agent, call.AgentVersion, call.PromptVersion,
		call.Model, call.Tool, string(call.Operation), call.ArgumentsDigest,
		[]any{r.judgedAt, call.RegistryVersion, tool.Hash, string(tool.ExecutionType), string(tool.RiskTier), tool.OwnerTeam, call.TraceID},
		[]any{r.decidedAt, string(r.decision), string(r.refusal.Reason), r.refusal.Limit, int64(r.hold), r.refusal.Message},
		[]any{r.chargedAt, string(charge.Outcome), int64(charge.CostUSD), charge.Estimated, charge.OverHold},
		charge.LatencyMS, charge.Retries, charge.Usage.InputTokens, charge.Usage.OutputTokens,
		charge.Usage.CacheReadTokens, charge.Usage.CacheWriteTokens, charge.NotesRef, r.reduced, *cmp.Or(charge.Uses, new(int64)),
		[]any{r.askedOn, r.grant.ApprovalID, strings.Join(r.grant.Approvers, "\n"), max(r.grant.Time.UnixMilli(), 0), r.grant.ArgumentsDigest},
		[]any{r.loggedAt, r.loggedRef},
		[]any{call.TaskID, call.Purchase.MerchantID, call.Purchase.AmountCeilingMinor, call.Purchase.Currency, call.Purchase.TTLSeconds, call.Purchase.MaxUses},
		[]any{r.judgedAt, strings.Join(tool.RequiredScopes, " "), tool.RollbackOwner, tool.RollbackInstructions, tool != noTool && tool.IsReversible()},
	}
}

// askedAt is the same for all of a call's events, so that their rows meet in one place of a table that is ordered by time.
func (r *callRow) askedAt() time.Time { return ident.TimeOf(r.call.CallID) }
