-- One row for each spend token. held_minor and spent_minor must agree with the ledger, which computes them in
-- TokenBalance.Counts of internal/domain/payment. Sums are taken in Int128, and stop at the largest Int64 as the
-- ledger's do. A sum that can be below zero needs clamp: in a compiled expression, least and greatest compare an Int128
-- as unsigned.
CREATE OR REPLACE VIEW remit.payments AS
WITH
    anyIf(p.data, p.type = 'token.issued') AS issued,
    if(p.type IN ('settlement.recorded', 'settlement.withdrawn'), JSONExtractString(p.data, 'record', 'type'), '') AS moved,
    toInt128(if(p.type = 'settlement.withdrawn', -1, 1)) AS sign,
    sign * JSONExtractInt(p.data, 'booked_minor') AS booked,
    toInt128(if(p.type = 'use.ended', JSONExtractInt(p.data, 'voided_minor'), 0)) AS voided,
    countIf(p.type = 'token.closed') > 0 AS closed,
    sumIf(sign, moved = 'charge' AND JSONExtractString(p.data, 'finding') NOT IN ('', 'over_tolerance')) > 0 AS disputed,
    sumIf(toInt128(JSONExtractInt(p.data, 'amount_minor')), p.type = 'token.used') - sum(voided) AS used,
    sumIf(booked, moved = 'charge') AS charged,
    sumIf(booked, moved IN ('refund', 'return', 'chargeback')) - sumIf(booked, moved = 'refund_reversal') AS refunded,
    sumIf(booked, moved = 'fee') + sum(sign * JSONExtractInt(p.data, 'fee', 'booked_minor')) AS fees,
    sumIf(booked, moved = 'exchange_difference') + sum(sign * JSONExtractInt(p.data, 'exchange', 'booked_minor')) AS exchanged,
    toInt128(9223372036854775807) AS largest,
    if(used > charged AND (uses > charges OR disputed), used - charged, 0) AS awaited,
    if(JSONExtractBool(issued, 'uses_lapse'), awaited, 0) AS lapsing,
    charged + awaited - lapsing AS gross,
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
    toUInt64(sumIf(sign, moved = 'charge' AND NOT JSONExtractBool(p.data, 'further'))) AS charges,
    toInt64(least(used, largest)) AS used_minor,
    toInt64(least(charged, largest)) AS charged_minor,
    toInt64(clamp(refunded, -largest, largest)) AS refunded_minor,
    toInt64(least(if(closed OR settled OR lapsing > amount_ceiling_minor - gross, lapsing, amount_ceiling_minor - gross), largest)) AS held_minor,
    toInt64(clamp(gross - refunded + fees + exchanged, 0, largest)) AS spent_minor,
    JSONExtractString(issued, 'memo_ref') AS memo_ref,
    toInt64(clamp(fees, -largest, largest)) AS fees_minor,
    toInt64(clamp(exchanged, -largest, largest)) AS exchange_minor
FROM remit.payment_rows AS p FINAL
WHERE p.call_id != ''
GROUP BY tenant, run_id, call_id;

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

-- One row for each change to the books. A fee or an exchange difference that a record includes has a row of its own.
-- Rows are only ever added: a record that is withdrawn gets its rows again, with the opposite sign. Stored events with
-- `replaces` withdraw the lump sum that they name.
CREATE OR REPLACE VIEW remit.bookings AS
WITH
    JSONExtractString(data, 'record', 'type') AS record_type,
    if(record_type IN ('refund', 'return', 'chargeback', 'credit'), -1, 1) AS direction,
    JSONExtract(data, 'fee', 'Tuple(amount_minor Int64, booked_minor Int64)') AS fee,
    JSONExtract(data, 'exchange', 'Tuple(amount_minor Int64, booked_minor Int64)') AS exchange,
    direction * JSONExtractInt(data, 'record', 'amount_minor') - fee.1 - exchange.1 AS own_minor,
    arrayJoin(arrayFilter(each -> each.2 != 0 OR each.3 != 0, [
        (record_type, own_minor, direction * JSONExtractInt(data, 'booked_minor')),
        ('fee', fee.1, fee.2),
        ('exchange_difference', exchange.1, exchange.2)])) AS part,
    toInt128(if(withdrawal, -1, 1)) AS sign
SELECT
    position, ordinal, time,
    parseDateTime64BestEffortOrNull(JSONExtractString(data, 'record', 'charged_at'), 3, 'UTC') AS charged_at,
    JSONExtractString(data, 'record', 'settlement_id') AS settlement_id,
    JSONExtractString(data, 'rail') AS rail,
    part.1 AS type,
    withdrawal,
    tenant,
    JSONExtractString(data, 'task_id') AS task_id,
    run_id, call_id,
    JSONExtractString(data, 'record', 'nonce') AS nonce,
    JSONExtractString(data, 'cost_centre') AS cost_centre,
    JSONExtractString(data, 'account_code') AS account_code,
    sign * part.2 AS amount_minor,
    JSONExtractString(data, 'record', 'currency') AS currency,
    sign * part.3 AS booked_minor,
    JSONExtractString(data, 'finding') AS finding,
    JSONExtractString(data, 'rule') AS rule,
    toDate32OrNull(JSONExtractString(data, 'record', 'booking', 'day')) AS booking_day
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

-- The rows of bookings that still stand, with money that came back above zero.
CREATE OR REPLACE VIEW remit.settlements AS
SELECT
    time, settlement_id, rail, type, tenant, task_id, run_id, call_id, nonce,
    toInt64(if(type IN ('refund', 'return', 'chargeback', 'credit'), -b.amount_minor, b.amount_minor)) AS amount_minor,
    currency, charged_at, finding, rule
FROM remit.bookings AS b
LEFT JOIN (
    SELECT tenant, call_id, settlement_id, type, max((position, ordinal)) AS withdrawn_at
    FROM remit.bookings
    WHERE withdrawal
    GROUP BY tenant, call_id, settlement_id, type
) AS w USING (tenant, call_id, settlement_id, type)
WHERE NOT withdrawal AND (position, ordinal) > withdrawn_at;
