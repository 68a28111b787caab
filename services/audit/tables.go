package audit

import (
	"cmp"
	"strings"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/ident"
	"github.com/remit-gateway/remit/internal/policy"
)

// insert is a batch's rows for one table.
type insert struct {
	table, columns string
	rows           int
	// dataBytes is the size of the column data, if it has one.
	dataBytes int
	// values appends a row in the order of the columns. A pointer spares an allocation, but what it points to
	// must not change: in a LowCardinality column, the driver takes equal pointers for equal values.
	values func(row int, to []any) []any
}

func insertOf[Row any](table, columns string, rows []Row, values func(Row, []any) []any) insert {
	return insert{table: table, columns: columns, rows: len(rows), values: func(i int, to []any) []any { return values(rows[i], to) }}
}

func (b *batch) inserts() []insert {
	return []insert{
		insertOf("call_rows", callColumns, b.calls, (*callRow).values),
		eventInsert("event_rows", "type, id, service, void", b.events, func(r eventRow, to []any) []any {
			return append(to, r.event.Data.Type(), &r.event.ID, string(r.commit.Writer()), r.void)
		}),
		eventInsert("approval_rows", "type, approval_id", b.approvals, func(r eventRow, to []any) []any {
			return append(to, events.Name(r.event.Data), approvalOf(r.event.Data))
		}),
		eventInsert("payment_rows", "type", b.payments, func(r eventRow, to []any) []any {
			return append(to, events.Name(r.event.Data))
		}),
		b.keyInsert(),
	}
}

// eventInsert is given the columns that not every table of events has.
func eventInsert(table, ownColumns string, rows []eventRow, ownValues func(eventRow, []any) []any) insert {
	all := insertOf(table, "position, ordinal, time, tenant, run_id, call_id, data, "+ownColumns, rows, func(r eventRow, to []any) []any {
		ref := refOf(r.event.Data)
		return ownValues(r, append(to, &r.commit.Position, uint16(r.ordinal), &r.event.Time, ref.Tenant, &ref.RunID, &ref.CallID, r.commit.StoredData(r.ordinal)))
	})
	for _, r := range rows {
		all.dataBytes += len(r.commit.StoredData(r.ordinal))
	}
	return all
}

const callColumns = `time, call_id, tenant, run_id, key_id, intent_id, role, team, service_account, workspace, user, customer,
	agent, agent_version, prompt_version, model, tool, operation, arguments_digest, judgement, verdict, charge,
	latency_ms, retries, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, notes_ref, reduced, uses, approval, logged, purchase, entry`

var (
	noCall = new(events.Call)
	noTool = &policy.ToolRules{Tool: new(policy.Tool)}
)

// values has the time in the call's id, which is the same for all of its events, so that their rows meet in one place of the table.
func (r *callRow) values(to []any) []any {
	ref, call, tool, charge := r.ref, cmp.Or(r.call, noCall), cmp.Or(r.tool, noTool), &r.charge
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
	)
}

const keyColumns = "key_id, registry_version, tenant, role, user, agent, team, customer, scopes, created_at, expires_ms, revoked"

func (b *batch) keyInsert() insert {
	return insertOf("key_rows", keyColumns, b.keys, func(r keyRow, to []any) []any {
		return append(to,
			r.KeyID, r.version, r.Tenant, r.Role, r.User, r.Agent, r.Team, r.Customer, r.scopes, r.CreatedAt, max(r.ExpiresAt.UnixMilli(), 0), r.RevokedVersion != 0)
	})
}
