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
        'remit.approval.standing_withdrawn.v1', 'remit.task.topped_up.v1', 'remit.task.extended.v1', 'remit.month.closed.v1')
    OR (type IN ('remit.task.opened.v1', 'remit.task.closed.v1', 'remit.token.revoked.v1', 'remit.use.ended.v1', 'remit.transfers.exported.v1',
        'remit.exception.resolved.v1') AND by_key_id != '')
    OR (type = 'remit.settlement.withdrawn.v1' AND JSONExtractString(data, 'cause') NOT IN ('superseded', 'mismatched'));

CREATE OR REPLACE VIEW remit.failed_deliveries AS
SELECT
    time, tenant,
    JSONExtractString(data, 'delivery_id') AS delivery_id,
    JSONExtractString(data, 'destination') AS destination,
    JSONExtractString(data, 'topic') AS topic,
    JSONExtractString(data, 'cause') AS cause
FROM remit.events
WHERE type = 'remit.delivery.failed.v1';
