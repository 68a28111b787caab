package projection

import (
	"cmp"
	"strings"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// table is a batch's rows for one table.
type table struct {
	name, columns string
	rows          int
	// values appends a row in the order of the columns. A pointer spares an allocation, but what it points to
	// must not change: in a LowCardinality column, the driver takes equal pointers for equal values.
	values func(row int, to []any) []any
}

func tableOf[Row any](name, columns string, rows []Row, values func(Row, []any) []any) table {
	return table{name, columns, len(rows), func(i int, to []any) []any { return values(rows[i], to) }}
}

const tableCount = 5

// tables has event_rows first.
func (b *batch) tables() [tableCount]table {
	return [...]table{
		tableOf("event_rows", eventColumns+"type, id, service, void", b.events, func(r eventRow, to []any) []any {
			return append(r.values(to), r.event.Data.Type(), &r.event.ID, string(r.commit.Writer()), r.void)
		}),
		tableOf("call_rows", callColumns, b.calls, (*callRow).values),
		tableOf("approval_rows", eventColumns+"type, approval_id", b.approvals, func(r eventRow, to []any) []any {
			return append(r.values(to), events.Name(r.event.Data), approvalOf(r.event.Data))
		}),
		tableOf("payment_rows", eventColumns+"type", b.payments, func(r eventRow, to []any) []any {
			return append(r.values(to), events.Name(r.event.Data))
		}),
		tableOf("key_rows", keyColumns, b.keys, keyRow.values),
	}
}

func progressTable(at progress) table {
	return table{"progress", progressColumns, 1, func(_ int, to []any) []any { return append(to, at.fields()...) }}
}

// eventColumns are in each table of events.
const eventColumns = "position, ordinal, time, tenant, run_id, call_id, data, "

func (r *eventRow) values(to []any) []any {
	ref := events.RefOf(r.event.Data)
	return append(to, &r.commit.Position, uint16(r.ordinal), r.event.Time, ref.Tenant, &ref.RunID, &ref.CallID, r.commit.StoredData(r.ordinal))
}

const callColumns = `time, call_id, tenant, run_id, key_id, intent_id, role, team, service_account, workspace, user, customer,
	agent, agent_version, prompt_version, model, tool, operation, arguments_digest, judgement, verdict, charge,
	latency_ms, retries, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, notes_ref, reduced, uses, approval, logged, purchase, entry,
	request, output_cap, upstream, places, was_disputed, correction`

var (
	noCall       = new(events.Call)
	noCorrection = new(events.CostCorrected)
	noUpstream   = new(events.Upstream)
	noTool       = &policy.ToolRules{Tool: new(policy.Tool)}
)

// values has the time in the call's id, which is the same for all of its events, so that their rows meet in one place of the table.
func (r *callRow) values(to []any) []any {
	ref, call, tool, charge := r.ref, cmp.Or(r.call, noCall), cmp.Or(r.tool, noTool), &r.charge
	upstream, correction := cmp.Or(charge.Upstream, noUpstream), cmp.Or(r.correction, noCorrection)
	return append(to,
		ident.TimeOf(ref.CallID), &ref.CallID, ref.Tenant, &ref.RunID, &ref.KeyID, &ref.IntentID, &call.Role, &call.Team, &call.ServiceAccount,
		&call.Workspace, &call.User, &call.Customer, &call.Agent, &call.AgentVersion, &call.PromptVersion,
		&call.Model, &call.Tool, string(call.Operation), &call.ArgumentsDigest,
		[]any{&r.judgedAt, &call.RegistryVersion, &tool.Hash, (*string)(&tool.ExecutionType), (*string)(&tool.RiskTier), &tool.OwnerTeam, &call.TraceID},
		[]any{&r.decidedAt, (*string)(&r.decision), string(r.refusal.Reason), &r.refusal.Limit, (*int64)(&r.hold), &r.refusal.Message},
		[]any{&r.chargedAt, (*string)(&charge.Outcome), (*int64)(&charge.CostUSD), charge.Estimated, charge.OverHold},
		&charge.LatencyMS, &charge.Retries, &charge.Usage.InputTokens, &charge.Usage.OutputTokens,
		&charge.Usage.CacheReadTokens, &charge.Usage.CacheWriteTokens, &charge.NotesRef, r.reduced, *cmp.Or(charge.Uses, new(int64)),
		[]any{r.askedOn, r.grant.ApprovalID, strings.Join(r.grant.Approvers, "\n"), max(r.grant.Time.UnixMilli(), 0), r.grant.ArgumentsDigest},
		[]any{r.loggedAt, r.loggedRef},
		[]any{call.TaskID, call.Purchase.MerchantID, call.Purchase.AmountCeilingMinor, call.Purchase.Currency, call.Purchase.TTLSeconds, call.Purchase.MaxUses},
		[]any{&r.judgedAt, strings.Join(tool.RequiredScopes, " "), tool.RollbackOwner, tool.RollbackInstructions, tool != noTool && tool.IsReversible()},
		[]any{&r.judgedAt, &call.MaxOutputTokens, &call.Metering.AskedOutputTokens, &call.Metering.UnknownFields, &call.PromptID},
		&r.outputCap, []any{&upstream.Model, &upstream.RequestID}, r.places, charge.Disputed,
		[]any{&r.correctedAt, (*int64)(&correction.CostUSD), correction.By.Name(), max(r.correctedTime.UnixMilli(), 0), &correction.ReasonRef},
	)
}

const keyColumns = "key_id, registry_version, tenant, role, user, agent, team, customer, scopes, created_at, expires_ms, revoked, suspended, run_id"

func (r keyRow) values(to []any) []any {
	return append(to,
		r.KeyID, r.version, r.Tenant, r.Role, r.User, r.Agent, r.Team, r.Customer, r.scopes, r.CreatedAt, max(r.ExpiresAt.UnixMilli(), 0), r.RevokedVersion != 0,
		r.Suspended, r.RunID)
}
