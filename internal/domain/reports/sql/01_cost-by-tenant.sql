-- Cost by tenant
-- What allowed tool and model calls were charged. Purchases are in their own currencies, under chargeback.
SELECT tenant, count() AS calls, sum(c.cost_usd) AS cost_usd
FROM remit.calls AS c
WHERE time >= $since AND time < $until AND $tenant
  AND decision = 'allow' AND operation != 'spend'
GROUP BY ALL
ORDER BY cost_usd DESC, tenant
