-- Cost by tool
-- With the team that owned it at the time.
SELECT tool, owner_team, count() AS calls, sum(c.cost_usd) AS cost_usd
FROM remit.calls AS c
WHERE time >= $since AND time < $until AND $tenant
  AND decision = 'allow' AND operation = ''
GROUP BY ALL
ORDER BY cost_usd DESC, tool, owner_team
