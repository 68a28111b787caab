-- Cost by tool
-- Cost for each tool, with the team that owned the tool at the time of the call.
SELECT tool, owner_team, sum(allowed) AS calls, sum(c.cost_usd) AS cost_usd, adjustment_for
FROM remit.call_costs AS c
WHERE time >= $since AND time < $until AND $tenant
  AND decision = 'allow' AND operation = ''
GROUP BY ALL
ORDER BY adjustment_for, cost_usd DESC, tool, owner_team
