-- Cost by customer
-- Cost for each customer. Calls that name no customer are in the row with an empty one.
SELECT tenant, customer, count() AS calls, sum(c.cost_usd) AS cost_usd
FROM remit.calls AS c
WHERE time >= $since AND time < $until AND $tenant
  AND decision = 'allow' AND operation != 'spend'
GROUP BY ALL
ORDER BY cost_usd DESC, tenant, customer
