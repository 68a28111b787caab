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
    greatest(gross - refunded_minor, 0) AS spent_minor,
    JSONExtractString(issued, 'memo_ref') AS memo_ref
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

-- One row for each change to the books. Rows are only ever added: a record that is withdrawn gets a second row with
-- the opposite sign. Stored events with `replaces` withdraw the lump sum that they name.
CREATE OR REPLACE VIEW remit.bookings AS
WITH
    JSONExtractString(data, 'record', 'type') AS kind,
    if(kind IN ('refund', 'return', 'chargeback', 'credit'), -1, 1) * if(withdrawal, -1, 1) AS sign
SELECT
    position, ordinal, time,
    parseDateTime64BestEffortOrNull(JSONExtractString(data, 'record', 'charged_at'), 3, 'UTC') AS charged_at,
    JSONExtractString(data, 'record', 'settlement_id') AS settlement_id,
    JSONExtractString(data, 'rail') AS rail,
    kind AS type,
    withdrawal,
    tenant,
    JSONExtractString(data, 'task_id') AS task_id,
    run_id, call_id,
    JSONExtractString(data, 'record', 'nonce') AS nonce,
    JSONExtractString(data, 'cost_centre') AS cost_centre,
    JSONExtractString(data, 'account_code') AS account_code,
    sign * toInt128(JSONExtractInt(data, 'record', 'amount_minor')) AS amount_minor,
    JSONExtractString(data, 'record', 'currency') AS currency,
    sign * toInt128(JSONExtractInt(data, 'booked_minor')) AS booked_minor
FROM (
    SELECT position, ordinal, time, tenant, run_id, call_id, data, toBool(p.type = 'settlement.withdrawn') AS withdrawal
    FROM remit.payment_rows AS p FINAL
    WHERE p.type IN ('settlement.recorded', 'settlement.withdrawn')
    UNION ALL
    SELECT replacing.at.1, replacing.at.2, replacing.at.3, lump.tenant, lump.run_id, lump.call_id, lump.data, true
    FROM remit.payment_rows AS lump FINAL
    INNER JOIN (
        SELECT JSONExtractString(data, 'replaces') AS replaced, min((position, ordinal, time)) AS at
        FROM remit.payment_rows
        WHERE type = 'settlement.recorded' AND JSONHas(data, 'replaces')
        GROUP BY replaced
    ) AS replacing ON replacing.replaced = JSONExtractString(lump.data, 'record', 'settlement_id')
    WHERE lump.type = 'settlement.recorded' AND JSONExtractBool(lump.data, 'record', 'booking', 'lump')
);
