package queries

import (
	"context"
	"fmt"
	"math/big"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/services/audit/internal/books"
)

// OpenPeriods selects what a closing covers.
type OpenPeriods struct {
	// Tenant is empty for all tenants. Those that have closed Through by themselves are then left out.
	Tenant string
	// After is the last month that is closed for Tenant, or empty. Through is the month that is being closed.
	After, Through books.Month
	// Position is the last position of the log that counts. ClickHouse must have reached it, and may be further.
	Position uint64
}

func (p OpenPeriods) parameters() parameters {
	return parameters{"tenant": p.Tenant, "since": p.After.End().UnixMilli(), "until": p.Through.End().UnixMilli(), "position": p.Position}
}

// closingTerms defines the names that the queries of a closing share.
const closingTerms = `
WITH
	fromUnixTimestamp64Milli({since:Int64}, 'UTC') AS since,
	fromUnixTimestamp64Milli({until:Int64}, 'UTC') AS until,
	owner -> ({tenant:String} = '' OR owner = {tenant:String})
		AND owner NOT IN (SELECT tenant FROM remit.closed_months WHERE addMonths(month, 1) >= toDate(until)) AS is_covered`

// costsQuery sums the costs that no closing has locked, as they were at a position. The view call_costs cannot stop at
// a position, so the first half computes the same from the table: a call's cost at the position, less what the last
// closing has locked of it.
const costsQuery = closingTerms + `,
	(history, position) -> arrayMax(arrayFilter(entry -> bitShiftRight(entry.2, 16) <= position, history)).3 AS cost_at,
	last_closed AS (SELECT tenant, month, log_position FROM remit.closed_months WHERE next_log_position IS NULL)
SELECT
	formatDateTime(period, '%Y-%m'), adjustment_for, kind, toString(tenant), team, agent, cost_centre, account_code, currency,
	toString(sum(amount))
FROM (
	SELECT
		greatest(toStartOfMonth(c.time), addMonths(closed.month, 1)) AS period,
		if(period = toStartOfMonth(c.time), '', formatDateTime(c.time, '%Y-%m')) AS adjustment_for,
		if(operation = '', 'tool', 'model') AS kind,
		c.tenant AS tenant, team, agent, '' AS cost_centre, '' AS account_code, 'USD' AS currency,
		toInt128(cost_at(costs, {position:UInt64}) - if(adjustment_for = '', 0, cost_at(costs, closed.log_position))) AS amount
	FROM remit.call_rows AS c FINAL
	LEFT JOIN last_closed AS closed ON if(c.tenant IN (SELECT tenant FROM last_closed), toString(c.tenant), '') = closed.tenant
	WHERE c.time < until AND operation != 'spend' AND is_covered(c.tenant) AND (c.time >= since OR c.time IN (
		SELECT time FROM remit.call_rows WHERE time < since AND bitShiftRight(changed, 16) > (SELECT min(log_position) FROM last_closed)))

	UNION ALL

	SELECT period, adjustment_for, kind, p.tenant, team, agent, cost_centre, account_code, currency, amount_minor
	FROM remit.purchase_costs AS p
	LEFT JOIN last_closed AS closed ON if(p.tenant IN (SELECT tenant FROM last_closed), toString(p.tenant), '') = closed.tenant
	WHERE p.time < until AND period > closed.month AND position <= {position:UInt64} AND is_covered(p.tenant)
)
GROUP BY period, adjustment_for, kind, tenant, team, agent, cost_centre, account_code, currency
HAVING sum(amount) != 0`

// EachCost calls visit with the costs of the open periods, in no particular order, and stops at its first error.
func (v Views) EachCost(ctx context.Context, periods OpenPeriods, visit func(books.Cost) error) error {
	rows, err := v.query(ctx, costsQuery, periods.parameters())
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var (
			cost   books.Cost
			amount string
		)
		err := rows.Scan((*string)(&cost.Period), (*string)(&cost.AdjustmentFor), (*string)(&cost.Kind),
			&cost.Tenant, &cost.Team, &cost.Agent, &cost.CostCentre, &cost.AccountCode, &cost.Currency, &amount)
		if err != nil {
			return err
		}
		cost.Amount, err = parseInteger(amount)
		if err != nil {
			return err
		}
		if err := visit(cost); err != nil {
			return err
		}
	}
	return rows.Err()
}

// openItemsQuery lists what is open now, of the month and of earlier ones. An exception counts from the date of its
// record or its token, since a month's last statement is imported after the month has ended. The amount of a call is in
// dollars, and any other is in minor units.
const openItemsQuery = closingTerms + `
SELECT kind, count() OVER (PARTITION BY kind), toString(tenant), id, amount, currency, exception_kind, task_id
FROM (
	SELECT
		'exception' AS kind, raised_at AS began_at, tenant, exception_id AS id, toString(amount_minor) AS amount, currency,
		e.kind AS exception_kind, task_id
	FROM remit.exceptions AS e
	WHERE status = 'open' AND (raised_at < until
		OR settlement_id IN (SELECT settlement_id FROM remit.bookings WHERE coalesce(toDateTime64(booking_day, 3, 'UTC'), charged_at, time) < until)
		OR (settlement_id = '' AND nonce IN (SELECT nonce FROM remit.payments WHERE time < until)))

	UNION ALL

	SELECT
		if(rail = 'bank' AND nonce NOT IN (
			SELECT arrayJoin(JSONExtract(data, 'nonces', 'Array(String)')) FROM remit.event_rows WHERE type = 'remit.transfers.exported.v1'),
			'unexported_transfer', 'uncharged_use'),
		time, tenant, nonce, toString(greatest(used_minor - charged_minor, 0)), currency, '', task_id
	FROM remit.payments
	WHERE time < until AND status = 'used'

	UNION ALL

	SELECT if(disputed, 'disputed_cost', 'held_call'), time, tenant, call_id, toString(if(disputed, cost_usd, held_usd)), 'USD', '', ''
	FROM remit.calls
	WHERE time < until AND decision = 'allow' AND operation != 'spend' AND (disputed OR held_usd > 0)
)
WHERE is_covered(tenant)
ORDER BY kind, began_at, id
LIMIT {items:UInt32} BY kind`

// OpenItems returns the items whose cost may still change, by kind. It leaves out the kinds that have none.
func (v Views) OpenItems(ctx context.Context, periods OpenPeriods) ([]api.OpenItems, error) {
	type row struct {
		api.OpenItem
		kind  api.OpenKind
		count uint64
	}
	values := periods.parameters()
	values["items"] = api.MaxOpenItems
	fields := func(r *row) []any {
		return []any{(*string)(&r.kind), &r.count, &r.Tenant, &r.ID, &r.Amount, &r.Currency, (*string)(&r.ExceptionKind), &r.TaskID}
	}
	rows, err := selectRows(ctx, v, fields, openItemsQuery, values)
	if err != nil {
		return nil, err
	}
	var open []api.OpenItems
	for _, r := range rows {
		if r.kind != api.OpenHold && r.kind != api.OpenDispute {
			minor, err := parseInteger(r.Amount)
			if err != nil {
				return nil, err
			}
			r.Amount = books.Decimal(minor, r.Currency)
		}
		if len(open) == 0 || open[len(open)-1].Kind != r.kind {
			open = append(open, api.OpenItems{Kind: r.kind, Count: r.count})
		}
		last := &open[len(open)-1]
		last.Items = append(last.Items, r.OpenItem)
	}
	return open, nil
}

func parseInteger(text string) (*big.Int, error) {
	integer, ok := new(big.Int).SetString(text, 10)
	if !ok {
		return nil, fmt.Errorf("ClickHouse gave %q for an amount", text)
	}
	return integer, nil
}
