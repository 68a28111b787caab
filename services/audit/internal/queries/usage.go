package queries

import (
	"context"
	"fmt"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/remit-gateway/remit/internal/domain/suggest"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// pricedCalls selects each call that a replay would count against limits, with its hold and its cost at a draft's
// prices. The verbs stand for the lists of classes and of their prices. A price is a hold, doubled, plus 1 if it is
// fixed.
//
// A call that did not run counts too if others of its class are allowed, and what stopped it may be gone. A replay
// charges such a call its hold. A call of no listed class counts as it was recorded, unless its tool or model had no
// entry.
const pricedCalls = `
WITH transform(` + callClass + `, CAST(%s AS Array(UInt64)), CAST(%s AS Array(Int64)), toInt64(-1)) AS price,
	tool != '' AND price >= 0 AS is_repriced
SELECT tenant, role, run_id, time, verdict.1 AS held_from, charge.1 AS held_until,
	verdict.2 = 'allow' AS ran,
	greatest(origin.6, uses, 1) AS call_count,
	if(is_repriced OR NOT ran, toInt128(intDiv(price, 2)) * call_count, toInt128(verdict.5)) AS hold,
	if(held_until = 0 OR (is_repriced AND (price %% 2 = 1 OR charge.4)), hold, toInt128(` + acceptedCost + `)) AS cost
FROM remit.call_rows FINAL
WHERE ` + inPeriod + ` AND ` + ofTenant + ` AND verdict.1 > 0 AND operation != 'spend' AND if(ran,
	price >= 0 OR NOT hasAny(observation.3, ['unknown_tool', 'unknown_model']),
	price >= 0 AND verdict.3 NOT IN ('frozen', 'tool_blocked')
		AND (verdict.3 IN ('unknown_tool', 'unknown_model', 'missing_scope') OR judgement.2 < {policy_version:UInt64}))`

// peaksQuery finds the peaks of counts. Its verbs stand for the column that names a peak, for the calls, and for what
// tells the counts of one name apart.
//
// At any moment a count has the costs of its settled calls and the holds of its open ones. That is at most the sum of
// all costs, plus what the holds that are open together exceed their costs by. Places in the log say exactly which
// were.
const peaksQuery = `
SELECT name, arraySort(groupUniqArray(tenant)), toInt64(count()), max(calls),
	toInt64(least(max(total + excess), toInt128(9e18))), quantileExact(0.99)(toInt64(least(total, toInt128(9e18)))), toInt64(sum(reopened))
FROM (
	SELECT %s AS name, tenant, toInt64(sum(call_count)) AS calls, sum(cost) AS total, countIf(NOT ran) AS reopened,
		least(sumIf(hold - cost, hold > cost),
			maxIf(hold - cost, hold > cost) * maxIntersectionsIf(held_from, held_until, hold > cost)) AS excess
	FROM (%s)
	GROUP BY name, tenant, %s
)
GROUP BY name
ORDER BY name`

// Usage measures what the runs and the days of a period need of limits, at a draft's prices. policyVersion is the
// registry version at which the policy in force was applied.
func (v Views) Usage(
	ctx context.Context, span commands.Span, tenant string, prices []suggest.Price, policyVersion uint64,
) (*suggest.Usage, error) {
	ctx = clickhouse.Context(ctx, clickhouse.WithSettings(aggregationSettings))
	values := periodParameters(span, tenant, parameters{"policy_version": policyVersion})
	classes, amounts := priceLists(prices)
	calls := fmt.Sprintf(pricedCalls, classes, amounts)
	runs, _, err := v.peaks(ctx, fmt.Sprintf(peaksQuery, "role", calls, "cityHash64(run_id)"), values)
	if err != nil {
		return nil, err
	}
	days, reopened, err := v.peaks(ctx, fmt.Sprintf(peaksQuery, "tenant", calls, "toDate(time)"), values)
	return &suggest.Usage{Runs: runs, Days: days, Reopened: reopened}, err
}

// priceLists returns the two arrays of pricedCalls as SQL. They hold only numbers, and are part of the query because
// they can be too long for parameters, which go into a URL. Each starts with an entry for no class, so that it is never
// empty.
func priceLists(prices []suggest.Price) (classes, amounts string) {
	classList, amountList := []byte("[0"), []byte("[-1")
	for _, price := range prices {
		amount := min(int64(price.Hold), 1<<61) * 2
		if price.Fixed {
			amount++
		}
		classList = fmt.Append(classList, ",", price.Class)
		amountList = fmt.Append(amountList, ",", amount)
	}
	return string(classList) + "]", string(amountList) + "]"
}

func (v Views) peaks(ctx context.Context, query string, values parameters) (peaks []suggest.Peak, reopened int64, err error) {
	type peakRow struct {
		suggest.Peak
		reopened int64
	}
	fields := func(r *peakRow) []any {
		return []any{&r.Name, &r.Tenants, &r.Count, &r.Calls, (*int64)(&r.Held), (*int64)(&r.P99), &r.reopened}
	}
	rows, err := selectRows(ctx, v, fields, query, values)
	for _, row := range rows {
		peaks = append(peaks, row.Peak)
		reopened += row.reopened
	}
	return peaks, reopened, err
}
