-- The closings that apply to each tenant. A tenant that has closed a month by itself has rows of its own, which include
-- the closings of every tenant, apart from those that came too late to lock anything for it. The rows with an empty
-- tenant apply to all the others. So a tenant's months and positions both increase from row to row.
--
-- The views below use this one several times, and ClickHouse plans each use anew, so it reads the table only once.
CREATE OR REPLACE VIEW remit.closed_months AS
SELECT tenant, closing.2 AS month, closing.3 AS closed_at, closing.1 AS log_position, nullIf(next_closing.1, 0) AS next_log_position
FROM (
    WITH
        arraySort(arrayDistinct(arrayConcat(own, maxIf(own, tenant = '') OVER ()))) AS closings,
        arrayFilter((each, at) -> each.2 > arrayMax(earlier -> earlier.2, arraySlice(closings, 1, at - 1)),
            closings, arrayEnumerate(closings)) AS locking
    SELECT tenant, locking AS current, arrayShiftLeft(locking, 1) AS following
    FROM (
        SELECT
            toString(p.tenant) AS tenant,
            groupArray((JSONExtractUInt(data, 'log_position'), toDate(concat(JSONExtractString(data, 'month'), '-01')), time)) AS own
        FROM remit.payment_rows AS p
        WHERE type = 'month.closed'
        GROUP BY tenant
    )
)
ARRAY JOIN current AS closing, following AS next_closing;

-- What each call counts for in each period. The first half has each call as it was when its own month was closed, or
-- as it is now. The second half has an adjustment for each later period in which it changed.
--
-- A call's row in its own month is computed from one read of call_rows and never as a difference of two, so an insert
-- during the query cannot show in a closed month. The journal's query in services/audit/internal/queries/closing.go
-- must agree with this view.
CREATE OR REPLACE VIEW remit.call_costs AS
WITH
    bitShiftLeft(toUInt64(1), 47) AS forever,
    (place, position) -> bitShiftRight(place, 16) <= position AS is_by,
    (history, position) -> arrayMax(arrayFilter(entry -> bitShiftRight(entry.1, 16) <= position, history)).2 AS decision_at,
    (history, position) -> arrayMax(arrayFilter(entry -> bitShiftRight(entry.2, 16) <= position, history)) AS cost_at
SELECT
    time, period, adjustment_for, call_time, call_id, tenant, run_id,
    team, customer, agent, agent_version, model, tool, operation,
    if(decision = 'allow', judged_owner_team, '') AS owner_team, -- A call that is not allowed may be judged again.
    decision,
    (decision = 'allow') - (decision_before = 'allow') AS allowed,
    (decision = 'deny') - (decision_before = 'deny') AS denied,
    (decision = 'pending') - (decision_before = 'pending') AS pending,
    toDecimal128(cost.3 - cost_before.3, 9) / 1000000000 AS cost_usd,
    toDecimal128(if(cost.4, cost.3, 0) - if(cost_before.4, cost_before.3, 0), 9) / 1000000000 AS estimated_usd,
    if(has_usage, all_tokens_in, 0) AS tokens_in,
    if(has_usage, output_tokens, 0) AS tokens_out
FROM (
    SELECT
        c.time AS time, toStartOfMonth(c.time) AS period, '' AS adjustment_for, c.time AS call_time, call_id, c.tenant AS tenant, run_id,
        team, customer, agent, agent_version, model, tool, operation, judgement.6 AS judged_owner_team,
        decision_at(verdicts, if(closed.log_position = 0, forever, closed.log_position)) AS decision,
        '' AS decision_before,
        cost_at(costs, if(closed.log_position = 0, forever, closed.log_position)) AS cost,
        (false, toUInt64(0), toInt64(0), false) AS cost_before,
        is_by(charge.1, if(closed.log_position = 0, forever, closed.log_position)) AS has_usage,
        input_tokens + cache_read_tokens + cache_write_tokens AS all_tokens_in, output_tokens
    FROM remit.call_rows AS c FINAL
    ASOF LEFT JOIN remit.closed_months AS closed
        ON if(c.tenant IN (SELECT tenant FROM remit.closed_months), toString(c.tenant), '') = closed.tenant
        AND toStartOfMonth(c.time) <= closed.month
    WHERE decision != ''

    UNION ALL

    SELECT
        toDateTime64(period, 3, 'UTC'), addMonths(closed.month, 1) AS period, formatDateTime(c.time, '%Y-%m'), c.time, call_id, c.tenant, run_id,
        team, customer, agent, agent_version, model, tool, operation, judgement.6,
        decision_at(verdicts, ifNull(closed.next_log_position, forever)) AS decision,
        decision_at(verdicts, closed.log_position) AS decision_before,
        cost_at(costs, ifNull(closed.next_log_position, forever)) AS cost,
        cost_at(costs, closed.log_position) AS cost_before,
        is_by(charge.1, ifNull(closed.next_log_position, forever)) AND NOT is_by(charge.1, closed.log_position) AS has_usage,
        input_tokens + cache_read_tokens + cache_write_tokens AS all_tokens_in, output_tokens
    FROM remit.call_rows AS c FINAL
    INNER JOIN remit.closed_months AS closed
        ON if(c.tenant IN (SELECT tenant FROM remit.closed_months), toString(c.tenant), '') = closed.tenant
    -- The time is the primary key, so only the parts of the table that have a late call are read in full.
    WHERE c.time IN (
            SELECT late.time
            FROM remit.call_rows AS late
            ASOF INNER JOIN remit.closed_months AS own
                ON if(late.tenant IN (SELECT tenant FROM remit.closed_months), toString(late.tenant), '') = own.tenant
                AND toStartOfMonth(late.time) <= own.month
            WHERE late.time < (SELECT toDateTime64(addMonths(max(month), 1), 3, 'UTC') FROM remit.closed_months)
                AND NOT is_by(late.changed, own.log_position))
        AND toStartOfMonth(c.time) <= closed.month
        AND (decision != decision_before OR cost.3 != cost_before.3 OR cost.4 != cost_before.4 OR (has_usage AND all_tokens_in + output_tokens > 0))
);

-- Each booking that is a cost, and each accrual, in the period in which it counts. A row depends only on events at
-- earlier positions and on the closings, so a closed period's rows never change.
--
-- An accrual is the change that one event makes to what a token has been used for and not yet charged, on a rail whose
-- uses do not lapse. A token's accruals must add up to `awaited` in the view payments.
CREATE OR REPLACE VIEW remit.purchase_costs AS
WITH
    -- Do not use greatest or least on an Int128 that can be below zero. Once ClickHouse 26.7 has compiled an expression,
    -- which it does after three runs, they compare it as unsigned.
    (used, charged, uses, charges, disputes) -> if(used > charged AND (uses > charges OR disputes > 0), used - charged, 0) AS awaited,
    token_changes AS (
        WITH
            p.type IN ('settlement.recorded', 'settlement.withdrawn') AS is_record,
            JSONExtract(data, 'Tuple(
                task_id String, rail String, use_id String, amount_minor Int64, adds Bool, voided_minor Int64,
                booked_minor Int64, further Bool, finding String,
                record Tuple(settlement_id String, type String, charged_at String, booking Tuple(day String)),
                uses_lapse Bool, currency String, cost_centre String, account_code String)') AS event,
            if(event.record.type = 'charge', if(withdrawal, -1, 1), 0) AS sign
        SELECT
            position, ordinal, time, tenant, run_id, call_id, event.task_id AS task_id,
            p.type = 'token.issued' AS is_issue,
            toBool(p.type IN ('settlement.withdrawn', 'use.ended')) AS withdrawal,
            (NOT event.uses_lapse, event.currency, event.cost_centre, event.account_code) AS terms,
            if(is_record, event.rail, '') AS rail,
            event.record.settlement_id AS settlement_id,
            if(is_record, '', concat(call_id, ' ', event.use_id)) AS use_key,
            parseDateTime64BestEffortOrNull(event.record.charged_at, 3, 'UTC') AS charged_at,
            toDate32OrNull(event.record.booking.day) AS booking_day,
            toInt128(if(p.type = 'token.used', event.amount_minor, -event.voided_minor)) AS used,
            toInt128(event.booked_minor) * sign AS charged,
            (p.type = 'token.used' AND NOT event.adds) - (event.voided_minor > 0) AS uses,
            if(event.further, 0, sign) AS charges,
            if(event.finding IN ('', 'over_tolerance'), 0, sign) AS disputes
        FROM remit.payment_rows AS p FINAL
        WHERE call_id != '' AND p.type IN ('token.issued', 'token.used', 'use.ended', 'settlement.recorded', 'settlement.withdrawn')
    ),
    accruals AS (
        SELECT
            position, ordinal, time, charged_at, booking_day, rail, settlement_id, use_key, withdrawal, tenant, task_id, run_id, call_id,
            uses, token.2 AS currency, token.3 AS cost_centre, token.4 AS account_code,
            awaited(all_used, all_charged, all_uses, all_charges, all_disputes)
                - awaited(all_used - used, all_charged - charged, all_uses - uses, all_charges - charges, all_disputes - disputes) AS amount_minor
        FROM (
            SELECT
                *, anyIf(terms, is_issue) OVER so_far AS token,
                sum(used) OVER so_far AS all_used, sum(charged) OVER so_far AS all_charged, sum(uses) OVER so_far AS all_uses,
                sum(charges) OVER so_far AS all_charges, sum(disputes) OVER so_far AS all_disputes
            FROM token_changes
            WINDOW so_far AS (PARTITION BY tenant, call_id ORDER BY position, ordinal ROWS UNBOUNDED PRECEDING)
        )
        WHERE token.1 AND (amount_minor != 0 OR uses != 0)
    ),
    greatest(toStartOfMonth(b.moved_at), if(closed.log_position = 0, toDate(0), addMonths(closed.month, 1))) AS counts_in,
    counts_in != toStartOfMonth(b.moved_at) AS is_late
SELECT
    if(is_late, toDateTime64(counts_in, 3, 'UTC'), b.moved_at) AS time,
    counts_in AS period,
    if(is_late, formatDateTime(b.moved_at, '%Y-%m'), '') AS adjustment_for,
    b.moved_at AS moved_at,
    b.position AS position, b.settlement_id AS settlement_id, b.type AS type, b.withdrawal AS withdrawal,
    multiIf(b.type IN ('fee', 'exchange_difference'), b.type, b.call_id = '', 'suspense', 'purchase') AS kind,
    b.tenant AS tenant, b.task_id AS task_id, b.run_id AS run_id, b.call_id AS call_id,
    buyer.team AS team, buyer.customer AS customer, buyer.agent AS agent,
    b.cost_centre AS cost_centre, b.account_code AS account_code, b.currency AS currency, b.amount_minor AS amount_minor,
    -- A token counts as one purchase for as long as it has a charge or an accrued use that has not been taken back.
    (b.payments_so_far > 0) - (b.payments_so_far - b.payments > 0) AS purchases
FROM (
    SELECT
        position, settlement_id, type, withdrawal, tenant, task_id, run_id, call_id, cost_centre, account_code, currency, amount_minor,
        -- A withdrawal has the date of its record, and so has an accrual that either of them causes. A void has the date
        -- of its use. A date that is missing or cannot be true gives way to that of recording.
        first_value(time) OVER (PARTITION BY tenant, rail, settlement_id, use_key ORDER BY position, ordinal) AS recorded_at,
        if(ifNull(toYear(charged_at) >= 2000 AND charged_at <= recorded_at, false), assumeNotNull(charged_at), recorded_at) AS stated_at,
        -- The bank's day may be in another time zone. The time becomes the nearest one on that date in UTC, so that the
        -- record is in the same month as on the bank's statement. No time zone is more than 14 hours ahead.
        toDateTime64(assumeNotNull(booking_day), 3, 'UTC') AS day_start,
        if(ifNull(toYear(booking_day) >= 2000 AND day_start <= addHours(recorded_at, 14), false),
            least(greatest(stated_at, day_start), addMilliseconds(day_start, 86399999)), stated_at) AS moved_at,
        uses + if(type = 'charge' AND call_id != '', if(withdrawal, -1, 1), 0) AS payments,
        sum(payments) OVER (PARTITION BY tenant, call_id ORDER BY position, ordinal ROWS UNBOUNDED PRECEDING) AS payments_so_far
    FROM (
        SELECT
            position, ordinal, time, charged_at, booking_day, rail, settlement_id, '' AS use_key, withdrawal, tenant, task_id, run_id, call_id,
            0 AS uses, currency, cost_centre, account_code, amount_minor, type
        FROM remit.bookings
        WHERE type NOT IN ('credit', 'other_debit')
        UNION ALL
        SELECT *, 'accrual' FROM accruals
    )
) AS b
ASOF LEFT JOIN remit.closed_months AS closed
    ON if(b.tenant IN (SELECT tenant FROM remit.closed_months), toString(b.tenant), '') = closed.tenant AND b.position > closed.log_position
LEFT JOIN (
    SELECT call_id, max(c.team) AS team, max(c.customer) AS customer, max(c.agent) AS agent
    FROM remit.call_rows AS c
    WHERE operation = 'spend'
    GROUP BY call_id
) AS buyer ON buyer.call_id = b.call_id
WHERE b.type != 'accrual' OR b.amount_minor != 0 OR purchases != 0;
