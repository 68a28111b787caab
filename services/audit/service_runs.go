package audit

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/audit/internal/projection"
)

// activeFor is how long after its last call a run with nothing open still counts as running.
const activeFor = 15 * time.Minute

// reader answers questions from the views. Values reach ClickHouse as parameters, never inside the SQL.
type reader struct{ conn projection.Reader }

const selectRuns = `SELECT tenant, run_id, agent, user, started_at, last_call_at, allowed, denied, open,
	toString(cost_usd), toString(model_cost_usd), toString(tool_cost_usd), toString(held_usd) FROM remit.runs `

func runFields(r *api.Run) []any {
	return []any{
		&r.Tenant, &r.RunID, &r.Agent, &r.User, &r.StartedAt, &r.LastCallAt, &r.Allowed, &r.Denied, &r.Open,
		usd{&r.CostUSD}, usd{&r.ModelCostUSD}, usd{&r.ToolCostUSD}, usd{&r.HeldUSD},
	}
}

// runPlace is a run's place in the list, which has the newest first.
type runPlace struct {
	StartedAt int64  `json:"s"`
	Tenant    string `json:"t"`
	RunID     string `json:"r"`
}

func (r reader) runs(ctx context.Context, tenant string, filter commands.RunFilter, now time.Time) (api.List[api.Run], error) {
	after, err := commands.After[runPlace](filter.Page)
	if err != nil {
		return api.List[api.Run]{}, err
	}
	since := int64(0)
	if filter.Active {
		since = now.Add(-activeFor).UnixMilli()
	}
	runs, err := selectRows(ctx, r.conn, runFields, selectRuns+`
		WHERE ({tenant:String} = '' OR tenant = {tenant:String})
		  AND (open > 0 OR toUnixTimestamp64Milli(last_call_at) >= {since:Int64})
		  AND ({started:Int64} = 0 OR (toUnixTimestamp64Milli(started_at), tenant, run_id) < ({started:Int64}, {owner:String}, {run:String}))
		ORDER BY started_at DESC, tenant DESC, run_id DESC LIMIT {rows:UInt32}`,
		parameters{"tenant": tenant, "since": since, "started": after.StartedAt, "owner": after.Tenant, "run": after.RunID, "rows": filter.Limit + 1})
	return commands.Cut(filter.Page, runs, func(i int) runPlace {
		return runPlace{runs[i].StartedAt.UnixMilli(), runs[i].Tenant, runs[i].RunID}
	}), err
}

var errNoRun = api.CodeNotFound.Problemf("this key can see no run with this id")

// run finds a run, in any tenant for "". If participant is set, only a run in which that key has asked is found.
func (r reader) run(ctx context.Context, tenant, runID, participant string) (api.Run, error) {
	runs, err := selectRows(ctx, r.conn, runFields, selectRuns+`
		WHERE run_id = {run:String} AND ({tenant:String} = '' OR tenant = {tenant:String})
		  AND ({key:String} = '' OR tenant IN (SELECT tenant FROM remit.calls WHERE run_id = {run:String} AND key_id = {key:String}))
		LIMIT 2`, parameters{"run": runID, "tenant": tenant, "key": participant})
	switch {
	case err != nil:
		return api.Run{}, err
	case len(runs) == 0:
		return api.Run{}, errNoRun
	case len(runs) > 1:
		return api.Run{}, commands.ErrAmbiguousRun
	default:
		return runs[0], nil
	}
}

// recordedCall is a call, and where its place and its notes are.
type recordedCall struct {
	api.Call
	sequence uint64
	notesRef string
	// correction is empty unless its cost has been corrected.
	correction    api.CallCorrection
	correctionRef string
}

func (r reader) calls(ctx context.Context, run *api.Run, page commands.Page) (api.List[recordedCall], error) {
	after, err := commands.After[uint64](page)
	if err != nil {
		return api.List[recordedCall]{}, err
	}
	calls, err := selectRows(ctx, r.conn, func(c *recordedCall) []any {
		return []any{
			&c.Time, &c.CallID, &c.IntentID, &c.Tool, (*string)(&c.Operation), &c.Model, (*string)(&c.Decision), (*string)(&c.Reason), &c.Limit,
			&c.KeyID, &c.Role, &c.Team, &c.Workspace, &c.User, &c.ServiceAccount, &c.Customer, &c.Agent, &c.AgentVersion, &c.PromptVersion,
			&c.TraceID, &c.RegistryVersion, &c.SchemaHash, &c.ExecutionType, &c.RiskTier, &c.ArgumentsDigest,
			(*string)(&c.Outcome), usd{&c.HeldUSD}, usd{&c.CostUSD}, &c.Estimated, &c.OverHold, &c.LatencyMS, &c.Retries,
			&c.Usage.InputTokens, &c.Usage.OutputTokens, &c.Usage.CacheReadTokens, &c.Usage.CacheWriteTokens, &c.sequence, &c.notesRef,
			&c.ApprovalID, &c.ApprovedBy, optionalTime{&c.ApprovedAt}, &c.ApprovedDigest,
			&c.TaskID, &c.Purchase.MerchantID, &c.Purchase.AmountCeilingMinor, &c.Purchase.Currency, &c.Purchase.TTLSeconds, &c.Purchase.MaxUses,
			&c.Message, &c.Reduced, &c.RollbackOwner, &c.RollbackInstructions, &c.Reversible,
			&c.MaxOutputTokens, &c.AskedOutputTokens, &c.UnknownFields, &c.PromptID, &c.UpstreamModel, &c.UpstreamRequestID,
			&c.Disputed, usd{&c.correction.OriginalUSD}, &c.correction.By, optionalTime{&c.correction.Time}, &c.correctionRef,
		}
	}, `SELECT time, call_id, intent_id, tool, operation, model, decision, reason, limit_name,
			key_id, role, team, workspace, user, service_account, customer, agent, agent_version, prompt_version,
			trace_id, registry_version, schema_hash, execution_type, risk_tier, arguments_digest,
			outcome, toString(held_usd), toString(cost_usd), estimated, over_hold, latency_ms, retries,
			input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, sequence, notes_ref,
			approval_id, approved_by, ifNull(toUnixTimestamp64Milli(approved_at), 0), approved_digest,
			task_id, merchant_id, amount_ceiling_minor, currency, ttl_seconds, max_uses,
			message, reduced, rollback_owner, rollback_instructions, reversible,
			max_output_tokens, asked_output_tokens, unknown_fields, prompt_id, upstream_model, upstream_request_id,
			disputed, toString(original_cost_usd), corrected_by, ifNull(toUnixTimestamp64Milli(corrected_at), 0), correction_ref
		FROM remit.calls WHERE tenant = {tenant:String} AND run_id = {run:String} AND sequence > {after:UInt64}
		ORDER BY sequence LIMIT {rows:UInt32}`,
		parameters{"tenant": run.Tenant, "run": run.RunID, "after": after, "rows": page.Limit + 1})
	return commands.Cut(page, calls, func(i int) uint64 { return calls[i].sequence }), err
}

// payments returns the tokens that some of a run's calls were given.
func (r reader) payments(ctx context.Context, run *api.Run, calls []recordedCall) ([]api.Payment, error) {
	var purchases []string
	for _, call := range calls {
		if call.Operation == api.OperationSpend && call.Decision == api.Allow {
			purchases = append(purchases, call.CallID)
		}
	}
	if purchases == nil {
		return nil, nil
	}
	return selectRows(ctx, r.conn, func(p *api.Payment) []any {
		return []any{
			&p.Nonce, (*string)(&p.Status), &p.Tenant, &p.TaskID, &p.RunID, &p.CallID, &p.IntentID, (*string)(&p.Rail), &p.MerchantID, &p.Currency,
			&p.AmountCeilingMinor, &p.MaxUses, &p.NotBefore, &p.NotAfter, &p.Uses, &p.UsedMinor, &p.ChargedMinor, &p.RefundedMinor, &p.HeldMinor, &p.SpentMinor,
		}
	}, `SELECT nonce, status, tenant, task_id, run_id, call_id, intent_id, rail, merchant_id, currency,
			amount_ceiling_minor, max_uses, not_before, not_after, uses, used_minor, charged_minor, refunded_minor, held_minor, spent_minor
		FROM remit.payments WHERE tenant = {tenant:String} AND run_id = {run:String} AND has(splitByChar(' ', {calls:String}), call_id)
		ORDER BY time, call_id`, parameters{"tenant": run.Tenant, "run": run.RunID, "calls": strings.Join(purchases, " ")})
}

// place is where an event is in the log.
type place struct {
	position uint64
	ordinal  uint16
}

func (r reader) places(ctx context.Context, run *api.Run, last uint64, most int) ([]place, error) {
	return selectRows(ctx, r.conn, func(p *place) []any { return []any{&p.position, &p.ordinal} }, `
		SELECT DISTINCT position, ordinal FROM remit.event_rows WHERE tenant = {tenant:String} AND run_id = {run:String} AND position <= {last:UInt64}
		ORDER BY position, ordinal LIMIT {rows:UInt32}`, parameters{"tenant": run.Tenant, "run": run.RunID, "last": last, "rows": most})
}

// loggedCall is where a call's logged arguments are.
type loggedCall struct {
	tenant, runID, ref string
	// positions are those of the commits with its last judgement, verdict, charge and correction.
	positions []uint64
}

// loggedCall finds a call, in any tenant for "".
func (r reader) loggedCall(ctx context.Context, tenant, callID string) (loggedCall, error) {
	calls, err := selectRows(ctx, r.conn, func(c *loggedCall) []any { return []any{&c.tenant, &c.runID, &c.ref, &c.positions} }, `
		SELECT tenant, run_id, logged.2,
			arrayFilter(position -> position > 0, arrayMap(place -> bitShiftRight(place, 16), [judgement.1, verdict.1, charge.1, correction.1]))
		FROM remit.call_rows FINAL
		WHERE time = fromUnixTimestamp64Milli({time:Int64}) AND call_id = {call:String} AND ({tenant:String} = '' OR tenant = {tenant:String})`,
		parameters{"time": ident.TimeOf(callID).UnixMilli() % maxMillis, "call": callID, "tenant": tenant})
	if err != nil || len(calls) == 0 {
		return loggedCall{}, cmp.Or[error](err, api.CodeNotFound.Problemf("this key can see no call with this id"))
	}
	return calls[0], nil
}

// maxMillis keeps the time in a made-up id within what ClickHouse can hold.
const maxMillis = 1 << 43

// optionalTime scans milliseconds, of which 0 is no time.
type optionalTime struct{ into *time.Time }

func (o optionalTime) Scan(value any) error {
	if millis, _ := value.(int64); millis != 0 {
		*o.into = time.UnixMilli(millis).UTC()
	}
	return nil
}

type parameters map[string]any

func (p parameters) ask(ctx context.Context, conn projection.Reader, query string) (driver.Rows, error) {
	var named []any
	for name, value := range p {
		named = append(named, clickhouse.Named(name, value))
	}
	rows, err := conn.Query(ctx, query, named...)
	if err != nil {
		return nil, projection.ReadFailure(err)
	}
	return rows, nil
}

func selectRows[Row any](ctx context.Context, conn projection.Reader, fields func(*Row) []any, query string, given parameters) (found []Row, err error) {
	rows, err := given.ask(ctx, conn, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var row Row
		if err := rows.Scan(fields(&row)...); err != nil {
			return nil, err
		}
		found = append(found, row)
	}
	return found, rows.Err()
}

// usd scans an amount from its decimal text.
type usd struct{ into *api.USD }

func (u usd) Scan(value any) error {
	text, _ := value.(string)
	err := u.into.UnmarshalText([]byte(text))
	if errors.Is(err, money.ErrRange) {
		*u.into, err = money.Max, nil // as the ledger's own sums do
	}
	return err
}
