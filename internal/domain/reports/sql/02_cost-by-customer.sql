-- Cost by customer
-- Cost for each customer. Calls that name no customer are in the row with an empty one.
SELECT tenant, customer, sum(allowed) AS calls, sum(c.cost_usd) AS cost_usd, adjustment_for
FROM remit.call_costs AS c
WHERE time >= $since AND time < $until AND $tenant
  AND decision = 'allow' AND operation != 'spend'
GROUP BY ALL
ORDER BY adjustment_for, cost_usd DESC, tenant, customer
