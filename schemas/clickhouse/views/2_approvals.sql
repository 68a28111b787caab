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
