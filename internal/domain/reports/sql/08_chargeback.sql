-- Chargeback
-- What to bill each team and customer for each month: calls in dollars, and purchases as they were used or charged, in their currency's minor unit.
SELECT formatDateTime(period, '%Y-%m') AS month, tenant, team, customer, currency, calls, cost_usd, estimated_usd, purchases, spent_minor,
  adjustment_for
FROM (
  SELECT period, tenant, team, customer, adjustment_for, '' AS currency, sum(allowed) AS calls, sum(c.cost_usd) AS cost_usd,
    sum(c.estimated_usd) AS estimated_usd, toInt64(0) AS purchases, toInt128(0) AS spent_minor
  FROM remit.call_costs AS c
  WHERE time >= $since AND time < $until AND $tenant
    AND decision = 'allow' AND operation != 'spend'
  GROUP BY period, tenant, team, customer, adjustment_for
  UNION ALL
  SELECT period, tenant, team, customer, adjustment_for, currency, 0, 0, 0, sum(p.purchases), sum(amount_minor)
  FROM remit.purchase_costs AS p
  WHERE time >= $since AND time < $until AND $tenant
    AND kind != 'suspense' AND task_id != ''
  GROUP BY period, tenant, team, customer, adjustment_for, currency
  HAVING sum(p.purchases) != 0 OR sum(amount_minor) != 0
)
ORDER BY month, tenant, team, customer, currency, adjustment_for
