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

-- One row for each label that a run has taken.
CREATE OR REPLACE VIEW remit.run_labels AS
SELECT time, tenant, run_id, arrayJoin(JSONExtract(data, 'labels', 'Array(String)')) AS label, call_id
FROM remit.event_rows FINAL
WHERE type = 'remit.budget.reserved.v1';
