-- Costliest runs
-- Runs, ordered by the cost of their calls in the time range.
SELECT tenant, run_id, max(c.agent) AS agent, min(time) AS started_at, count() AS calls, sum(c.cost_usd) AS cost_usd
FROM remit.calls AS c
WHERE time >= $since AND time < $until AND $tenant
GROUP BY tenant, run_id
ORDER BY cost_usd DESC, started_at DESC, run_id
