package projection

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// tableRows is a batch's rows for one table.
type tableRows struct {
	table string
	// columns is a comma-separated list.
	columns string
	count   int
	// appendValues appends one row's values in the order of the columns. A []any is a tuple. Many values are pointers,
	// which saves an allocation each. What they point to must not change until the rows are sent, because in a
	// LowCardinality column the driver takes equal pointers for equal values.
	appendValues func(row int, to []any) []any
}

func rowsOf[Row any](table, columns string, rows []Row, appendValues func(Row, []any) []any) tableRows {
	return tableRows{
		table:        table,
		columns:      columns,
		count:        len(rows),
		appendValues: func(i int, to []any) []any { return appendValues(rows[i], to) },
	}
}

const (
	// tableCount is the number of tables that a batch has rows for.
	tableCount = 5
	// eventTable is the index of event_rows among them.
	eventTable = 0
)

// tables returns the batch's rows by table.
func (b *batch) tables() [tableCount]tableRows {
	return [...]tableRows{
		eventTable: rowsOf("event_rows", commonEventColumns+", type, id, service, void", b.events, eventRow.appendEventValues),
		rowsOf("call_rows", callColumns, b.calls, (*callRow).appendValues),
		rowsOf("approval_rows", commonEventColumns+", type, approval_id", b.approvals, eventRow.appendApprovalValues),
		rowsOf("payment_rows", commonEventColumns+", type", b.payments, eventRow.appendPaymentValues),
		rowsOf("key_rows", keyColumns, b.keys, keyRow.appendValues),
	}
}

// commonEventColumns are the columns that event_rows, approval_rows and payment_rows share.
const commonEventColumns = "position, ordinal, time, tenant, run_id, call_id, data"

func (r eventRow) appendCommonValues(to []any) []any {
	ref := events.RefOf(r.event.Data)
	return append(to,
		&r.commit.Position, uint16(r.ordinal), r.event.Time, ref.Tenant, &ref.RunID, &ref.CallID, r.commit.StoredData(r.ordinal),
	)
}

func (r eventRow) appendEventValues(to []any) []any {
	return append(r.appendCommonValues(to), r.event.Data.Type(), &r.event.ID, string(r.commit.Writer()), r.void)
}

func (r eventRow) appendApprovalValues(to []any) []any {
	return append(r.appendCommonValues(to), events.Name(r.event.Data), approvalIDOf(r.event.Data))
}

// appendPaymentValues keeps only the month and the position of a closing. Every tenant's analyst may read the row of a
// closing of all tenants, since the views need it, and its statement has the other tenants' costs.
func (r eventRow) appendPaymentValues(to []any) []any {
	to = r.appendCommonValues(to)
	if closed, isClosing := r.event.Data.(*events.MonthClosed); isClosing {
		to[len(to)-1] = fmt.Appendf(nil, `{"month":%q,"log_position":%d}`, closed.Month, closed.LogPosition)
	}
	return append(to, events.Name(r.event.Data))
}

const callColumns = `time, call_id, tenant, run_id, key_id, intent_id,
	role, team, service_account, workspace, user, customer,
	agent, agent_version, prompt_version, model, tool, operation, arguments_digest,
	judgement, verdict, charge,
	latency_ms, retries, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, notes_ref, reduced, uses,
	approval, logged, purchase, entry, request, output_cap, upstream, places, was_disputed, correction,
	standing_use,
	would, observation, origin, ancestors, sub_agent_names,
	provenance, approver_provenance,
	verdicts, costs`

// These zero values stand in for the parts that a callRow lacks. Nothing writes to them.
var (
	noCall       = new(events.Call)
	noTool       = &policy.ToolRules{Tool: new(policy.Tool)}
	noUpstream   = new(events.Upstream)
	noCorrection = new(events.CostCorrected)
	noUses       = new(int64)
	noWould      = new(api.Would)
	noUnreviewed = new(events.UnreviewedTool)
	// noObservation is the tuple of a call that was not observed, without its place.
	noObservation = []any{false, []string{}, []string{}, "", "", "", "", false, ""}
)

// appendValues follows callColumns. The migrations in schemas/clickhouse describe the elements of each tuple.
//
// The time is the one in the call's id, and not an event's. All rows of a call thus have the same sorting key, which
// ClickHouse needs in order to merge them.
func (r *callRow) appendValues(to []any) []any {
	ref := r.ref
	call := cmp.Or(r.call, noCall)
	tool := cmp.Or(r.tool, noTool)
	charge := &r.charge
	upstream := cmp.Or(charge.Upstream, noUpstream)
	correction := cmp.Or(r.correction, noCorrection)
	purchase := &call.Purchase
	reversible := r.tool != nil && r.tool.IsReversible()

	judgementTuple := []any{
		&r.judgementPlace, &call.RegistryVersion, &tool.Hash, (*string)(&tool.ExecutionType), (*string)(&tool.RiskTier),
		&tool.OwnerTeam, &call.TraceID,
	}
	verdictTuple := []any{
		&r.verdictPlace, (*string)(&r.decision), string(r.explanation.reason), &r.explanation.limit,
		(*int64)(&r.hold), &r.explanation.message,
	}
	chargeTuple := []any{&r.chargePlace, (*string)(&charge.Outcome), (*int64)(&charge.CostUSD), charge.Estimated, charge.OverHold}
	approvalTuple := []any{
		r.approvalPlace, r.grant.ApprovalID, strings.Join(r.grant.Approvers, "\n"), millisOrZero(r.grant.Time), r.grant.ArgumentsDigest,
	}
	loggedTuple := []any{r.loggedPlace, r.loggedRef}
	purchaseTuple := []any{
		call.TaskID, purchase.MerchantID, purchase.AmountCeilingMinor, purchase.Currency, purchase.TTLSeconds, purchase.MaxUses,
	}
	entryTuple := []any{
		&r.judgementPlace, strings.Join(tool.RequiredScopes, " "), tool.RollbackOwner, tool.RollbackInstructions, reversible,
	}
	requestTuple := []any{
		&r.judgementPlace, &call.MaxOutputTokens, &call.Metering.AskedOutputTokens, &call.Metering.UnknownFields, &call.PromptID,
	}
	upstreamTuple := []any{&upstream.Model, &upstream.RequestID}
	correctionTuple := []any{
		&r.correctionPlace, (*int64)(&correction.CostUSD), correction.By.Name(), millisOrZero(r.correctionTime), &correction.ReasonRef,
	}
	would := cmp.Or(r.would, noWould)
	wouldTuple := []any{(*string)(&would.Decision), (*string)(&would.Reason), &would.Limit, &would.Message}
	originTuple := []any{
		&r.judgementPlace, call.Metering.ByRemit, call.Metering.Forwarded, &call.ClaimedSchemaHash, &call.InputTokens,
		&call.Metering.Uses, call.Asserted.User, call.Asserted.Agent,
	}

	return append(to,
		ident.TimeOf(ref.CallID), &ref.CallID, ref.Tenant, &ref.RunID, &ref.KeyID, &ref.IntentID,
		&call.Role, &call.Team, &call.ServiceAccount, &call.Workspace, &call.User, &call.Customer,
		&call.Agent, &call.AgentVersion, &call.PromptVersion, &call.Model, &call.Tool, string(call.Operation), &call.ArgumentsDigest,
		judgementTuple, verdictTuple, chargeTuple,
		&charge.LatencyMS, &charge.Retries, &charge.Usage.InputTokens, &charge.Usage.OutputTokens,
		&charge.Usage.CacheReadTokens, &charge.Usage.CacheWriteTokens, &charge.NotesRef, r.reduced, cmp.Or(charge.Uses, noUses),
		approvalTuple, loggedTuple, purchaseTuple, entryTuple, requestTuple, &r.outputCap, upstreamTuple, r.places,
		charge.Disputed, correctionTuple,
		r.standingUse,
		wouldTuple, r.observationTuple(), originTuple, &call.Chain.Ancestors, &call.Chain.SubAgents,
		r.provenanceTuple(), r.approversTuple(),
		r.verdicts, r.costs,
	)
}

func (r *callRow) observationTuple() []any {
	observation := r.observation
	if observation == nil {
		return append([]any{&r.judgementPlace}, noObservation...)
	}
	reasons := make([]string, len(observation.Denials))
	messages := make([]string, len(observation.Denials))
	for i, denial := range observation.Denials {
		reasons[i] = string(denial.Reason)
		messages[i] = denial.Message
	}
	unreviewed := cmp.Or(observation.Unreviewed, noUnreviewed)
	return []any{
		&r.judgementPlace, true, reasons, messages, string(observation.Cause),
		&unreviewed.Server, &unreviewed.Name, &unreviewed.SchemaHash, unreviewed.ReadOnlyHint, string(observation.Model),
	}
}

const keyColumns = `key_id, registry_version, tenant, role, user, agent, team, customer, scopes,
	created_at, expires_ms, revoked, suspended, run_id, ancestors, cap, identity`

func (r keyRow) appendValues(to []any) []any {
	revoked := r.Status(r.CreatedAt) == catalog.Revoked
	who := &r.Top().Identity
	capTuple := []any{r.MaxCostUSD != nil, int64(*cmp.Or(r.MaxCostUSD, new(api.USD)))}
	return append(to,
		r.KeyID, r.version, r.Tenant, r.Role, r.User, r.Agent, r.Team, r.Customer, r.scopes,
		r.CreatedAt, millisOrZero(r.EndsAt()), revoked, r.Suspended, r.RunID, r.BaseCall().Chain.Ancestors, capTuple,
		[]any{who.Person.Issuer, who.Person.ID, who.Workload.Issuer, who.Workload.ID, who.PersonRole},
	)
}

// millisOrZero returns Unix milliseconds, or 0 for the zero time, which the views show as NULL.
func millisOrZero(t time.Time) int64 { return max(t.UnixMilli(), 0) }
