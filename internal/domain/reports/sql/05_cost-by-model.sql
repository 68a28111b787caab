-- Cost by model
-- Cost for each model, with the tokens that were charged for.
SELECT model, sum(allowed) AS calls, sum(c.tokens_in) AS tokens_in,
  sum(c.tokens_out) AS tokens_out, sum(c.cost_usd) AS cost_usd, adjustment_for
FROM remit.call_costs AS c
WHERE time >= $since AND time < $until AND $tenant
  AND decision = 'allow' AND operation NOT IN ('', 'spend')
GROUP BY ALL
ORDER BY adjustment_for, cost_usd DESC, model
