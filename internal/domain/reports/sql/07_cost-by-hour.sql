-- Cost and decisions by hour
-- Each call counts in the UTC hour in which it was first requested.
SELECT toStartOfHour(time) AS hour,
  sum(c.allowed) AS allowed, sum(c.denied) AS denied, sum(c.pending) AS pending,
  sumIf(c.cost_usd, operation != '') AS model_cost_usd, sumIf(c.cost_usd, operation = '') AS tool_cost_usd, sum(c.cost_usd) AS cost_usd,
  adjustment_for
FROM remit.call_costs AS c
WHERE time >= $since AND time < $until AND $tenant
GROUP BY ALL
ORDER BY hour, adjustment_for
