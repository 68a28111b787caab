-- The views are the public interface, and docs/views.md describes their columns. The tables are not public.
--
-- This file is not a migration. It runs each time that the projection resumes, once the tables have caught up with the
-- log, so the views are always those of the running release.

CREATE OR REPLACE VIEW remit.events AS
SELECT position, ordinal, time, id, service, type, tenant, run_id, call_id, void, data
FROM remit.event_rows FINAL;

-- One row for each call that has a decision. The migrations list the elements of each tuple. Element 1 is a place in the
-- log, so `charge.1 = 0` means that the call has not been charged yet.
CREATE OR REPLACE VIEW remit.calls AS
SELECT
    time, call_id, tenant, run_id, key_id, intent_id,
    role, team, service_account, workspace, user, customer, agent, agent_version, prompt_version,
    model, tool, operation, arguments_digest,
    judgement.2 AS registry_version,
    judgement.3 AS schema_hash,
    judgement.4 AS execution_type,
    judgement.5 AS risk_tier,
    judgement.6 AS owner_team,
    judgement.7 AS trace_id,
    judgement.1 AS sequence,
    verdict.2 AS decision,
    verdict.3 AS reason,
    verdict.4 AS limit_name,
    verdict.6 AS message,
    approval.2 AS approval_id,
    arrayFilter(name -> name != '', splitByChar('\n', approval.3)) AS approved_by,
    fromUnixTimestamp64Milli(nullIf(approval.4, 0), 'UTC') AS approved_at,
    approval.5 AS approved_digest,
    standing_use,
    charge.2 AS outcome,
    toDecimal128(if(charge.1 = 0, verdict.5, 0), 9) / 1000000000 AS held_usd,
    toDecimal128(if(correction.1 = 0, charge.3, correction.2), 9) / 1000000000 AS cost_usd,
    toBool(charge.4 AND correction.1 = 0) AS estimated,
    toBool(if(correction.1 = 0, charge.5, correction.2 > verdict.5)) AS over_hold,
    latency_ms, retries, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, notes_ref, reduced, uses,
    purchase.1 AS task_id,
    purchase.2 AS merchant_id,
    purchase.3 AS amount_ceiling_minor,
    purchase.4 AS currency,
    purchase.5 AS ttl_seconds,
    purchase.6 AS max_uses,
    splitByChar(' ', multiIf(
        entry.2 != '', entry.2,
        tool != '', concat('tool:', tool),
        operation = 'spend', 'spend:request',
        concat('model:', operation))) AS scopes,
    entry.3 AS rollback_owner,
    entry.4 AS rollback_instructions,
    entry.5 AS reversible,
    if(output_cap > 0, output_cap, request.2) AS max_output_tokens,
    multiIf(request.3 > 0, request.3, output_cap > 0, request.2, 0) AS asked_output_tokens,
    arrayFilter(name -> name != '', splitByChar(' ', request.4)) AS unknown_fields,
    request.5 AS prompt_id,
    upstream.1 AS upstream_model,
    upstream.2 AS upstream_request_id,
    toBool(was_disputed AND correction.1 = 0) AS disputed,
    toDecimal128(charge.3, 9) / 1000000000 AS original_cost_usd,
    correction.3 AS corrected_by,
    fromUnixTimestamp64Milli(nullIf(correction.4, 0), 'UTC') AS corrected_at,
    correction.5 AS correction_ref,
    observation.2 AS observed,
    would.1 AS would_decision,
    would.2 AS would_reason,
    would.3 AS would_limit,
    would.4 AS would_message,
    splitByChar('\n', if(ancestors = '', key_id, concat(ancestors, '\n', key_id))) AS chain,
    chain[1] AS top_key_id,
    arrayFilter(name -> name != '', splitByChar('\n', sub_agent_names)) AS sub_agents,
    sub_agents[-1] AS sub_agent,
    -- A row from before migration 011 has no provenance, and says only whether its user and its agent were asserted.
    if(provenance.1 = 0 AND origin.7, 'asserted', provenance.2) AS user_source,
    if(provenance.1 = 0 AND origin.8, 'asserted', provenance.3) AS agent_source,
    provenance.4 AS service_account_source,
    provenance.5 AS customer_source,
    provenance.6 AS workspace_source,
    provenance.7 AS person_issuer,
    provenance.8 AS person_subject,
    provenance.9 AS workload_issuer,
    provenance.10 AS workload_subject,
    provenance.11 AS person_role,
    approver_provenance.2 AS approver_sources,
    approver_provenance.3 AS approver_issuers,
    approver_provenance.4 AS approver_subjects
FROM remit.call_rows FINAL
WHERE verdict.1 > 0;

CREATE OR REPLACE VIEW remit.tool_calls AS
SELECT * EXCEPT (operation, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens,
    max_output_tokens, asked_output_tokens, unknown_fields, prompt_id, upstream_model, upstream_request_id,
    task_id, merchant_id, amount_ceiling_minor, currency, ttl_seconds, max_uses)
FROM remit.calls
WHERE operation = '';

CREATE OR REPLACE VIEW remit.model_calls AS
SELECT * EXCEPT (tool, schema_hash, execution_type, risk_tier, owner_team, reduced, uses, rollback_owner, rollback_instructions, reversible,
    task_id, merchant_id, amount_ceiling_minor, currency, ttl_seconds, max_uses)
FROM remit.calls
WHERE operation NOT IN ('', 'spend');

CREATE OR REPLACE VIEW remit.runs AS
SELECT
    tenant, run_id,
    argMin(c.agent, c.sequence) AS agent,
    argMin(c.user, c.sequence) AS user,
    argMin(c.customer, c.sequence) AS customer,
    min(c.time) AS started_at,
    max(c.time) AS last_call_at,
    countIf(c.decision = 'allow') AS allowed,
    countIf(c.decision = 'deny') AS denied,
    countIf(c.decision = 'allow' AND c.outcome = '') AS open,
    sum(c.cost_usd) AS cost_usd,
    sumIf(c.cost_usd, c.operation != '') AS model_cost_usd,
    sumIf(c.cost_usd, c.operation = '') AS tool_cost_usd,
    sum(c.held_usd) AS held_usd,
    argMin(c.key_id, c.sequence) AS key_id,
    argMin(c.agent_version, c.sequence) AS agent_version,
    argMin(c.prompt_version, c.sequence) AS prompt_version,
    countIf(c.decision = 'pending') AS pending,
    countIf(c.decision = 'allow' AND c.operation = '') AS tool_calls,
    countIf(c.decision = 'allow' AND c.operation NOT IN ('', 'spend')) AS model_calls,
    countIf(c.decision = 'allow' AND c.operation = 'spend') AS payments,
    countIf(c.approval_id != '' AND c.standing_use = 0) AS approvals,
    countIf(c.outcome IN ('error', 'timeout')) AS errors,
    sum(c.retries) AS retries,
    sum(c.latency_ms) AS latency_ms,
    sum(c.input_tokens + c.cache_read_tokens + c.cache_write_tokens) AS tokens_in,
    sum(c.output_tokens) AS tokens_out,
    argMin(c.user_source, c.sequence) AS user_source,
    argMin(c.agent_source, c.sequence) AS agent_source,
    argMin(c.person_issuer, c.sequence) AS person_issuer,
    argMin(c.person_subject, c.sequence) AS person_subject,
    argMin(c.workload_issuer, c.sequence) AS workload_issuer,
    argMin(c.workload_subject, c.sequence) AS workload_subject
FROM remit.calls AS c
GROUP BY tenant, run_id;

CREATE OR REPLACE VIEW remit.cost_daily AS
SELECT
    toDate(c.time) AS day, tenant, customer, agent, tool, model,
    count() AS calls,
    sum(c.cost_usd) AS cost_usd
FROM remit.calls AS c
WHERE c.decision = 'allow' AND c.operation != 'spend'
GROUP BY day, tenant, customer, agent, tool, model;

CREATE OR REPLACE VIEW remit.approvals AS
WITH anyIf(a.data, a.type = 'budget.deferred') AS opening, anyIf(a.data, a.type = 'approval.ended') AS ending
SELECT
    approval_id, tenant, run_id, call_id,
    if(ending = '', 'pending', JSONExtractString(ending, 'status')) AS status,
    JSONExtractString(opening, 'opens', 'cause') AS cause,
    JSONExtractString(opening, 'opens', 'approval_policy') AS approval_policy,
    JSONExtractString(opening, 'opens', 'call', 'tool') AS tool,
    JSONExtractString(opening, 'limit') AS limit_name,
    JSONExtractString(opening, 'opens', 'call', 'user') AS requested_by_user,
    min(a.time) AS requested_at,
    maxIfOrNull(a.time, a.type = 'approval.ended') AS ended_at,
    dateDiff('millisecond', requested_at, ended_at) AS waited_ms,
    JSONExtract(ending, 'grant', 'approvers', 'Array(String)') AS approved_by,
    JSONExtractString(ending, 'grant', 'arguments_digest') AS approved_digest,
    anyIf(JSONExtractString(a.data, 'by', 'user'), a.type = 'approval.voted' AND JSONExtractString(a.data, 'verdict') = 'deny') AS denied_by,
    countIf(a.type = 'approval.edited') AS edits,
    countIf(a.type = 'approval.asked') AS questions,
    countIf(a.type = 'approval.refused') AS refused_attempts,
    JSONExtractString(opening, 'opens', 'call', 'identity', 'person', 'issuer') AS person_issuer,
    JSONExtractString(opening, 'opens', 'call', 'identity', 'person', 'subject') AS person_subject,
    -- This asks the key whether a name is relayed, because earlier releases did not mark that in the call.
    multiIf(
        requested_by_user = '', '',
        person_issuer != '', 'verified',
        JSONExtractBool(opening, 'opens', 'call', 'asserted', 'user'), 'asserted',
        JSONExtractString(opening, 'key_id') IN (SELECT k.key_id FROM remit.key_rows AS k WHERE k.user = ''), 'relayed',
        'stated') AS user_source,
    arrayMap(source -> JSONExtractString(source, 'how'), JSONExtractArrayRaw(ending, 'grant', 'sources')) AS approver_sources,
    arrayMap(source -> JSONExtractString(source, 'issuer'), JSONExtractArrayRaw(ending, 'grant', 'sources')) AS approver_issuers,
    arrayMap(source -> JSONExtractString(source, 'subject'), JSONExtractArrayRaw(ending, 'grant', 'sources')) AS approver_subjects
FROM remit.approval_rows AS a FINAL
GROUP BY approval_id, tenant, run_id, call_id;

-- One row for each approval that was granted with standing terms. Until it ends, its uses are read from its calls.
CREATE OR REPLACE VIEW remit.standing_approvals AS
SELECT
    approval_id, tenant, run_id,
    JSONExtractString(opening, 'key_id') AS key_id,
    JSONExtractString(opening, 'opens', 'call', 'tool') AS tool,
    JSONExtractString(opening, 'opens', 'call', 'user') AS user,
    if(ending = '', 'active', JSONExtractString(ending, 'status')) AS status,
    JSONExtract(granting, 'grant', 'standing', 'fixed', 'Array(String)') AS fixed_arguments,
    JSONExtractInt(granting, 'grant', 'standing', 'max_calls') AS max_calls,
    greatest(JSONExtractInt(ending, 'uses'), last_use) AS uses,
    if(ending = '', max_calls - uses, 0) AS calls_left,
    JSONExtract(granting, 'grant', 'approvers', 'Array(String)') AS approved_by,
    approved_at,
    addMilliseconds(approved_at, JSONExtractInt(granting, 'grant', 'standing', 'max_for_ms')) AS expires_at,
    ended_at,
    if(JSONExtractString(withdrawal, 'by', 'user') != '',
        JSONExtractString(withdrawal, 'by', 'user'), JSONExtractString(withdrawal, 'by', 'key_id')) AS withdrawn_by,
    arrayMap(source -> JSONExtractString(source, 'how'), JSONExtractArrayRaw(granting, 'grant', 'sources')) AS approver_sources,
    arrayMap(source -> JSONExtractString(source, 'issuer'), JSONExtractArrayRaw(granting, 'grant', 'sources')) AS approver_issuers,
    arrayMap(source -> JSONExtractString(source, 'subject'), JSONExtractArrayRaw(granting, 'grant', 'sources')) AS approver_subjects
FROM (
    SELECT
        approval_id, tenant, run_id,
        anyIf(a.data, a.type = 'budget.deferred') AS opening,
        anyIf(a.data, a.type = 'approval.ended') AS granting,
        anyIf(a.data, a.type = 'approval.standing_withdrawn') AS withdrawal,
        anyIf(a.data, a.type = 'standing.ended') AS ending,
        maxIf(a.time, a.type = 'approval.ended') AS approved_at,
        maxIfOrNull(a.time, a.type = 'standing.ended') AS ended_at
    FROM remit.approval_rows AS a FINAL
    GROUP BY approval_id, tenant, run_id
    HAVING JSONHas(granting, 'grant', 'standing')
) AS granted
LEFT JOIN (
    SELECT approval.2 AS approval_id, max(c.standing_use) AS last_use
    FROM remit.call_rows AS c
    WHERE c.standing_use > 0
    GROUP BY approval_id
) AS used USING (approval_id);

-- One row for each label that a run has taken.
CREATE OR REPLACE VIEW remit.run_labels AS
SELECT time, tenant, run_id, arrayJoin(JSONExtract(data, 'labels', 'Array(String)')) AS label, call_id
FROM remit.event_rows FINAL
WHERE type = 'remit.budget.reserved.v1';

-- One row for each spend token. held_minor and spent_minor must agree with the ledger, which computes them in
-- TokenBalance.Counts of internal/domain/payment.
CREATE OR REPLACE VIEW remit.payments AS
WITH
    anyIf(p.data, p.type = 'token.issued') AS issued,
    if(p.type = 'settlement.recorded', JSONExtractString(p.data, 'record', 'type'), '') AS moved,
    JSONExtractInt(p.data, 'booked_minor') AS booked,
    if(p.type = 'use.ended', JSONExtractInt(p.data, 'voided_minor'), 0) AS voided,
    countIf(p.type = 'token.closed') > 0 AS closed,
    countIf(moved = 'charge' AND JSONHas(p.data, 'finding')) > 0 AS disputed,
    if(charges >= uses AND NOT disputed, 0, greatest(used_minor - charged_minor, 0)) AS awaited,
    if(JSONExtractBool(issued, 'uses_lapse'), awaited, 0) AS lapsing,
    charged_minor + awaited - lapsing AS gross,
    charges >= max_uses AND NOT JSONExtractBool(issued, 'charges_vary') AND NOT disputed AS settled
SELECT
    minIf(p.time, p.type = 'token.issued') AS time,
    JSONExtractString(issued, 'nonce') AS nonce,
    multiIf(
        uses > charges, 'used',
        charges > 0, 'settled',
        countIf(p.type = 'token.revoked') > 0, 'revoked',
        closed, 'expired',
        'issued') AS status,
    tenant,
    JSONExtractString(issued, 'task_id') AS task_id,
    run_id, call_id,
    JSONExtractString(issued, 'intent_id') AS intent_id,
    JSONExtractString(issued, 'key_id') AS key_id,
    JSONExtractString(issued, 'rail') AS rail,
    JSONExtractString(issued, 'merchant_id') AS merchant_id,
    JSONExtractString(issued, 'merchant_category') AS merchant_category,
    JSONExtractString(issued, 'currency') AS currency,
    JSONExtractInt(issued, 'amount_ceiling_minor') AS amount_ceiling_minor,
    JSONExtractInt(issued, 'max_uses') AS max_uses,
    parseDateTime64BestEffortOrZero(JSONExtractString(issued, 'not_before'), 0, 'UTC') AS not_before,
    parseDateTime64BestEffortOrZero(JSONExtractString(issued, 'not_after'), 0, 'UTC') AS not_after,
    countIf(p.type = 'token.used' AND NOT JSONExtractBool(p.data, 'adds')) - countIf(voided > 0) AS uses,
    countIf(p.type = 'token.refused') AS refusals,
    countIf(moved = 'charge' AND NOT JSONExtractBool(p.data, 'further')) AS charges,
    sumIf(JSONExtractInt(p.data, 'amount_minor'), p.type = 'token.used') - sum(voided) AS used_minor,
    sumIf(booked, moved = 'charge') AS charged_minor,
    sumIf(booked, moved = 'refund') - sumIf(booked, moved = 'refund_reversal') AS refunded_minor,
    if(closed OR settled, lapsing, greatest(lapsing, amount_ceiling_minor - gross)) AS held_minor,
    greatest(gross - refunded_minor, 0) AS spent_minor
FROM remit.payment_rows AS p FINAL
WHERE p.call_id != ''
GROUP BY tenant, run_id, call_id;

-- A lump-sum record is left out once a later record names it in `replaces`.
CREATE OR REPLACE VIEW remit.settlements AS
SELECT
    time,
    JSONExtractString(data, 'record', 'settlement_id') AS settlement_id,
    JSONExtractString(data, 'rail') AS rail,
    JSONExtractString(data, 'record', 'type') AS type,
    tenant,
    JSONExtractString(data, 'task_id') AS task_id,
    run_id, call_id,
    JSONExtractString(data, 'record', 'nonce') AS nonce,
    JSONExtractInt(data, 'record', 'amount_minor') AS amount_minor,
    JSONExtractString(data, 'record', 'currency') AS currency,
    parseDateTime64BestEffortOrNull(JSONExtractString(data, 'record', 'charged_at'), 3, 'UTC') AS charged_at,
    JSONExtractString(data, 'finding') AS finding
FROM remit.payment_rows AS p FINAL
WHERE p.type = 'settlement.recorded' AND (NOT JSONExtractBool(data, 'record', 'booking', 'lump') OR settlement_id NOT IN (
    SELECT JSONExtractString(data, 'replaces') FROM remit.payment_rows WHERE type = 'settlement.recorded' AND JSONHas(data, 'replaces')));

CREATE OR REPLACE VIEW remit.exceptions AS
WITH anyIf(p.data, p.type = 'exception.raised') AS raised, anyIf(p.data, p.type = 'exception.resolved') AS resolved
SELECT
    JSONExtractString(p.data, 'exception_id') AS exception_id,
    JSONExtractString(raised, 'kind') AS kind,
    if(resolved = '', 'open', 'resolved') AS status,
    tenant,
    JSONExtractString(raised, 'task_id') AS task_id,
    run_id,
    JSONExtractString(raised, 'rail') AS rail,
    JSONExtractString(raised, 'nonce') AS nonce,
    JSONExtractString(raised, 'settlement_id') AS settlement_id,
    JSONExtractInt(raised, 'amount_minor') AS amount_minor,
    JSONExtractString(raised, 'currency') AS currency,
    JSONExtractString(raised, 'message') AS message,
    min(p.time) AS raised_at,
    minIfOrNull(p.time, p.type = 'exception.resolved') AS resolved_at,
    coalesce(nullIf(JSONExtractString(resolved, 'by', 'user'), ''), JSONExtractString(resolved, 'by', 'key_id')) AS resolved_by
FROM remit.payment_rows AS p FINAL
WHERE p.type IN ('exception.raised', 'exception.resolved')
GROUP BY exception_id, tenant, run_id;

CREATE OR REPLACE VIEW remit.keys AS
SELECT
    key_id, tenant, role, user, agent, team, customer, scopes, created_at,
    fromUnixTimestamp64Milli(nullIf(expires_ms, 0), 'UTC') AS expires_at,
    multiIf(
        revoked, 'revoked',
        expires_ms != 0 AND expires_ms <= toUnixTimestamp64Milli(now64()), 'expired',
        suspended, 'suspended',
        'active') AS status,
    run_id,
    splitByChar('\n', if(ancestors = '', key_id, concat(ancestors, '\n', key_id))) AS chain,
    chain[1] AS top_key_id,
    chain[-2] AS parent_key_id,
    if(cap.1, toDecimal128(cap.2, 9) / 1000000000, NULL) AS max_cost_usd,
    identity.1 AS person_issuer,
    identity.2 AS person_subject,
    identity.3 AS workload_issuer,
    identity.4 AS workload_subject,
    identity.5 AS person_role
FROM remit.key_rows FINAL;

-- Changes to the registry, and the other events that an operator causes. The last group of types can also happen by
-- themselves, so those events are shown only if a key caused them.
CREATE OR REPLACE VIEW remit.admin_actions AS
SELECT
    position, time, tenant,
    extract(type, '^remit\\.(.*)\\.v\\d+$') AS action,
    JSONExtractString(data, 'by', 'key_id') AS by_key_id,
    JSONExtractString(data, 'by', 'user') AS by_user,
    if(service = 'registry', JSONExtractUInt(data, 'registry_version'), 0) AS registry_version,
    data,
    JSONExtractString(data, 'by', 'identity', 'person', 'issuer') AS by_person_issuer,
    JSONExtractString(data, 'by', 'identity', 'person', 'subject') AS by_person_subject,
    JSONExtractString(data, 'by', 'identity', 'workload', 'issuer') AS by_workload_issuer,
    JSONExtractString(data, 'by', 'identity', 'workload', 'subject') AS by_workload_subject,
    multiIf(by_user = '', '', by_key_id = '', 'slack', by_person_issuer != '', 'verified', 'stated') AS by_user_source
FROM remit.events
WHERE (service = 'registry' AND type NOT IN ('remit.policy.chunk.v1', 'remit.key.renewed.v1', 'remit.key.forgotten.v1',
        'remit.session.claimed.v1', 'remit.session.refreshed.v1',
        'remit.connection.claimed.v1', 'remit.connection.refreshed.v1', 'remit.connection.destroyed.v1'))
    OR type IN ('remit.signing_key.created.v1', 'remit.signing_key.retired.v1', 'remit.checkpoint.key_replaced.v1', 'remit.cost.corrected.v1',
        'remit.payloads.read.v1', 'remit.payloads.erased.v1', 'remit.approval.read.v1', 'remit.approval.bypassed.v1',
        'remit.approval.standing_withdrawn.v1')
    OR (type IN ('remit.task.opened.v1', 'remit.task.closed.v1', 'remit.token.revoked.v1', 'remit.use.ended.v1', 'remit.transfers.exported.v1',
        'remit.exception.resolved.v1') AND by_key_id != '');

CREATE OR REPLACE VIEW remit.failed_deliveries AS
SELECT
    time, tenant,
    JSONExtractString(data, 'delivery_id') AS delivery_id,
    JSONExtractString(data, 'destination') AS destination,
    JSONExtractString(data, 'topic') AS topic,
    JSONExtractString(data, 'cause') AS cause
FROM remit.events
WHERE type = 'remit.delivery.failed.v1';
