-- Cost by agent
-- Cost for each version of each agent.
SELECT tenant, agent, agent_version, sum(allowed) AS calls, sum(c.cost_usd) AS cost_usd, adjustment_for
FROM remit.call_costs AS c
WHERE time >= $since AND time < $until AND $tenant
  AND decision = 'allow' AND operation != 'spend'
GROUP BY ALL
ORDER BY adjustment_for, cost_usd DESC, tenant, agent, agent_version
