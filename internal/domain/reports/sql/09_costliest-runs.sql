-- Costliest runs
-- Runs, ordered by the cost of their calls in the time range.
SELECT tenant, run_id, max(c.agent) AS agent, min(call_time) AS started_at, sum(allowed + denied + pending) AS calls,
  sum(c.cost_usd) AS cost_usd, adjustment_for
FROM remit.call_costs AS c
WHERE time >= $since AND time < $until AND $tenant
GROUP BY tenant, run_id, adjustment_for
ORDER BY cost_usd DESC, started_at DESC, run_id, tenant, adjustment_for
