-- What would have been refused
-- The calls that were allowed only by observing, and why the policy would have denied or held them.
SELECT tenant, role, if(tool != '', tool, model) AS call, would_decision AS would, would_reason, would_limit,
  count() AS calls, uniqExactIf(user, user != '') AS users, max(time) AS last_at
FROM remit.calls
WHERE time >= $since AND time < $until AND $tenant
  AND would_decision != ''
GROUP BY ALL
ORDER BY calls DESC, tenant, role, call, would, would_reason, would_limit
