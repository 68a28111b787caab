-- Cost by tenant
-- What allowed tool and model calls were charged. Purchases are in their own currencies, under chargeback.
SELECT tenant, sum(allowed) AS calls, sum(c.cost_usd) AS cost_usd, adjustment_for
FROM remit.call_costs AS c
WHERE time >= $since AND time < $until AND $tenant
  AND decision = 'allow' AND operation != 'spend'
GROUP BY ALL
ORDER BY adjustment_for, cost_usd DESC, tenant
