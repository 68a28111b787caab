-- Cost by agent
-- Cost for each version of each agent.
SELECT tenant, agent, agent_version, count() AS calls, sum(c.cost_usd) AS cost_usd
FROM remit.calls AS c
WHERE time >= $since AND time < $until AND $tenant
  AND decision = 'allow' AND operation != 'spend'
GROUP BY ALL
ORDER BY cost_usd DESC, tenant, agent, agent_version
