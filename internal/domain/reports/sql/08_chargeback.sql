-- Chargeback
-- What to bill each team and customer for each month: calls in dollars, and purchases in their currency's minor unit.
SELECT formatDateTime(started, '%Y-%m') AS month, tenant, team, customer, currency, calls, cost_usd, estimated_usd, purchases, spent_minor
FROM (
  SELECT toStartOfMonth(time) AS started, tenant, team, customer, '' AS currency, count() AS calls, sum(c.cost_usd) AS cost_usd,
    sumIf(c.cost_usd, estimated) AS estimated_usd, toUInt64(0) AS purchases, toInt64(0) AS spent_minor
  FROM remit.calls AS c
  WHERE time >= $since AND time < $until AND $tenant
    AND decision = 'allow' AND operation != 'spend'
  GROUP BY started, tenant, team, customer
  UNION ALL
  SELECT toStartOfMonth(c.time) AS started, c.tenant, c.team, c.customer, p.currency, 0, 0, 0, count(), sum(p.spent_minor)
  FROM (SELECT time, call_id, tenant, team, customer FROM remit.calls WHERE time >= $since AND time < $until AND $tenant
    AND call_id IN (SELECT call_id FROM remit.payments)) AS c
  JOIN remit.payments AS p USING call_id
  GROUP BY started, c.tenant, c.team, c.customer, p.currency
)
ORDER BY month, tenant, team, customer, currency
