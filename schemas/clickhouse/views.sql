-- The views are the public interface; the tables are not. This file runs last.

CREATE OR REPLACE VIEW remit.events AS
SELECT position, ordinal, time, id, service, type, tenant, run_id, call_id, void, data
FROM remit.event_rows FINAL;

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
    charge.2 AS outcome,
    toDecimal128(if(charge.1 = 0, verdict.5, 0), 9) / 1000000000 AS held_usd,
    toDecimal128(charge.3, 9) / 1000000000 AS cost_usd,
    charge.4 AS estimated,
    charge.5 AS over_hold,
    latency_ms, retries, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, notes_ref, reduced, uses
FROM remit.call_rows FINAL
WHERE verdict.1 > 0;

CREATE OR REPLACE VIEW remit.tool_calls AS
SELECT * EXCEPT (operation, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens)
FROM remit.calls
WHERE operation = '';

CREATE OR REPLACE VIEW remit.model_calls AS
SELECT * EXCEPT (tool, schema_hash, execution_type, risk_tier, owner_team, reduced, uses)
FROM remit.calls
WHERE operation != '';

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
    sum(c.held_usd) AS held_usd
FROM remit.calls AS c
GROUP BY tenant, run_id;

CREATE OR REPLACE VIEW remit.cost_daily AS
SELECT
    toDate(c.time) AS day, tenant, customer, agent, tool, model,
    count() AS calls,
    sum(c.cost_usd) AS cost_usd
FROM remit.calls AS c
WHERE c.decision = 'allow'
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
    countIf(a.type = 'approval.refused') AS refused_attempts
FROM remit.approval_rows AS a FINAL
GROUP BY approval_id, tenant, run_id, call_id;

CREATE OR REPLACE VIEW remit.admin_actions AS
SELECT
    position, time, tenant,
    extract(type, '^remit\\.(.*)\\.v\\d+$') AS action,
    JSONExtractString(data, 'by', 'key_id') AS by_key_id,
    JSONExtractString(data, 'by', 'user') AS by_user,
    JSONExtractUInt(data, 'registry_version') AS registry_version,
    data
FROM remit.events
WHERE (service = 'registry' AND type != 'remit.policy.chunk.v1')
    OR type IN ('remit.signing_key.created.v1', 'remit.payloads.read.v1', 'remit.payloads.erased.v1', 'remit.approval.read.v1', 'remit.approval.bypassed.v1');

CREATE OR REPLACE VIEW remit.failed_deliveries AS
SELECT
    time, tenant,
    JSONExtractString(data, 'delivery_id') AS delivery_id,
    JSONExtractString(data, 'destination') AS destination,
    JSONExtractString(data, 'topic') AS topic,
    JSONExtractString(data, 'cause') AS cause
FROM remit.events
WHERE type = 'remit.delivery.failed.v1';
