package queries

import (
	"context"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// Call is a call in a run's trail. ClickHouse holds no payloads, so the call's error text, its rollback reference and the
// reason for its correction are empty, and the references say where the payload store has them.
type Call struct {
	api.Call
	NotesRef            string
	CorrectionReasonRef string

	// sequence orders the calls of a run, and is the cursor of a page of them.
	sequence  uint64
	approvers approverColumns
}

const selectCalls = `SELECT time, call_id, intent_id, tool, operation, model,
		decision, reason, limit_name,
		would_decision, would_reason, would_limit, would_message,
		key_id, role, team, workspace, user, service_account, customer, agent, agent_version, prompt_version,
		sub_agent,
		trace_id, registry_version, schema_hash, execution_type, risk_tier, arguments_digest,
		outcome, toString(held_usd), toString(cost_usd), estimated, over_hold, latency_ms, retries,
		input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, sequence, notes_ref,
		approval_id, approved_by, ifNull(toUnixTimestamp64Milli(approved_at), 0), approved_digest, standing_use,
		task_id, merchant_id, amount_ceiling_minor, currency,
		ttl_seconds, max_uses,
		message, reduced, rollback_owner, rollback_instructions, reversible,
		max_output_tokens, asked_output_tokens, unknown_fields, prompt_id, upstream_model, upstream_request_id,
		disputed, toString(original_cost_usd), corrected_by, ifNull(toUnixTimestamp64Milli(corrected_at), 0), correction_ref,
		service_account_source, customer_source, workspace_source, person_role,
		approver_sources, approver_issuers, approver_subjects, ` + identityColumns + `
	FROM remit.calls `

// callFields follows selectCalls line by line. It gives every call a Correction and a Would to scan into, which Calls
// removes if they are empty.
func callFields(c *Call) []any {
	c.Correction = new(api.CallCorrection)
	c.Would = new(api.Would)
	known := &c.Provenance
	return append([]any{
		&c.Time, &c.CallID, &c.IntentID, &c.Tool, (*string)(&c.Operation), &c.Model,
		(*string)(&c.Decision), (*string)(&c.Reason), &c.Limit,
		(*string)(&c.Would.Decision), (*string)(&c.Would.Reason), &c.Would.Limit, &c.Would.Message,
		&c.KeyID, &c.Role, &c.Team, &c.Workspace, &c.User, &c.ServiceAccount, &c.Customer, &c.Agent, &c.AgentVersion, &c.PromptVersion,
		&c.SubAgent,
		&c.TraceID, &c.RegistryVersion, &c.SchemaHash, &c.ExecutionType, &c.RiskTier, &c.ArgumentsDigest,
		(*string)(&c.Outcome), usd{&c.HeldUSD}, usd{&c.CostUSD}, &c.Estimated, &c.OverHold, &c.LatencyMS, &c.Retries,
		&c.Usage.InputTokens, &c.Usage.OutputTokens, &c.Usage.CacheReadTokens, &c.Usage.CacheWriteTokens, &c.sequence, &c.NotesRef,
		&c.ApprovalID, &c.ApprovedBy, optionalTime{&c.ApprovedAt}, &c.ApprovedDigest, &c.StandingUse,
		&c.TaskID, &c.Purchase.MerchantID, &c.Purchase.AmountCeilingMinor, &c.Purchase.Currency,
		&c.Purchase.TTLSeconds, &c.Purchase.MaxUses,
		&c.Message, &c.Reduced, &c.RollbackOwner, &c.RollbackInstructions, &c.Reversible,
		&c.MaxOutputTokens, &c.AskedOutputTokens, &c.UnknownFields, &c.PromptID, &c.UpstreamModel, &c.UpstreamRequestID,
		&c.Disputed, usd{&c.Correction.OriginalUSD}, &c.Correction.By, optionalTime{&c.Correction.Time}, &c.CorrectionReasonRef,
		(*string)(&known.ServiceAccount.How), (*string)(&known.Customer.How), (*string)(&known.Workspace.How), &c.PersonRole,
		&c.approvers.bases, &c.approvers.issuers, &c.approvers.subjects,
	}, identityFields(known)...)
}

// Calls returns one page of a run's calls, in the order in which they were last judged.
func (v Views) Calls(ctx context.Context, run *api.Run, page commands.Page) (api.List[Call], error) {
	after, err := commands.After[uint64](page)
	if err != nil {
		return api.List[Call]{}, err
	}
	const query = selectCalls + `WHERE tenant = {tenant:String} AND run_id = {run:String} AND sequence > {after:UInt64}
		ORDER BY sequence LIMIT {rows:UInt32}`
	values := parameters{"tenant": run.Tenant, "run": run.RunID, "after": after, "rows": page.Limit + 1}
	calls, err := selectRows(ctx, v, callFields, query, values)
	if err != nil {
		return api.List[Call]{}, err
	}
	for i := range calls {
		completeProvenance(&calls[i].Provenance)
		calls[i].ApproverSources = calls[i].approvers.sources()
		if calls[i].Correction.By == "" {
			calls[i].Correction = nil
		}
		if calls[i].Would.Decision == "" {
			calls[i].Would = nil
		}
	}
	return commands.NewList(page, calls, func(i int) uint64 { return calls[i].sequence }), nil
}

// Payment is a spend token in a run's trail. Its memo is empty, and MemoRef says where the payload store has it.
type Payment struct {
	api.Payment
	MemoRef string
}

// Payments returns the spend tokens that were issued for the given calls of a run.
func (v Views) Payments(ctx context.Context, run *api.Run, calls []Call) ([]Payment, error) {
	var callIDs []string
	for _, call := range calls {
		if call.Operation == api.OperationSpend && call.Decision == api.Allow {
			callIDs = append(callIDs, call.CallID)
		}
	}
	if len(callIDs) == 0 {
		return nil, nil
	}
	const query = `SELECT nonce, status, tenant, task_id, run_id, call_id, intent_id, rail,
			merchant_id, currency, amount_ceiling_minor, max_uses, not_before, not_after,
			uses, used_minor, charged_minor, refunded_minor, held_minor, spent_minor, fees_minor, exchange_minor, memo_ref
		FROM remit.payments WHERE tenant = {tenant:String} AND run_id = {run:String} AND has(splitByChar(' ', {calls:String}), call_id)
		ORDER BY time, call_id`
	fields := func(p *Payment) []any {
		return []any{
			&p.Nonce, (*string)(&p.Status), &p.Tenant, &p.TaskID, &p.RunID, &p.CallID, &p.IntentID, (*string)(&p.Rail),
			&p.MerchantID, &p.Currency, &p.AmountCeilingMinor, &p.MaxUses, &p.NotBefore, &p.NotAfter,
			&p.Uses, &p.UsedMinor, &p.ChargedMinor, &p.RefundedMinor, &p.HeldMinor, &p.SpentMinor, &p.FeesMinor, &p.ExchangeMinor, &p.MemoRef,
		}
	}
	return selectRows(ctx, v, fields, query, parameters{"tenant": run.Tenant, "run": run.RunID, "calls": strings.Join(callIDs, " ")})
}

// CallLocation says where the records of a call are.
type CallLocation struct {
	Tenant, RunID string
	// ArgumentsRef is the reference of the logged arguments in the payload store, or "" if none were logged.
	ArgumentsRef string
	// Positions are those of the commits with the call's last judgement, verdict, charge and correction, as far as it
	// has them.
	Positions []uint64
}

// LocateCall finds a call by its id. The id contains the call's time, which is the table's primary key, so this needs
// no scan.
func (v Views) LocateCall(ctx context.Context, tenant, callID string) (CallLocation, error) {
	const query = `SELECT tenant, run_id, logged.2,
			arrayFilter(position -> position > 0,
				arrayMap(place -> bitShiftRight(place, 16), [judgement.1, verdict.1, charge.1, correction.1]))
		FROM remit.call_rows FINAL
		WHERE time = fromUnixTimestamp64Milli({time:Int64}) AND call_id = {call:String}
		  AND ({tenant:String} = '' OR tenant = {tenant:String})`
	fields := func(c *CallLocation) []any { return []any{&c.Tenant, &c.RunID, &c.ArgumentsRef, &c.Positions} }
	millis := ident.TimeOf(callID).UnixMilli() % maxMillis // A made-up id can hold any time.
	found, err := selectRows(ctx, v, fields, query, parameters{"time": millis, "call": callID, "tenant": tenant})
	if err != nil {
		return CallLocation{}, err
	}
	if len(found) == 0 {
		return CallLocation{}, api.CodeNotFound.Problemf("this key can see no call with this id")
	}
	return found[0], nil
}
