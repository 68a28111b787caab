-- Denials
-- What is refused most often, and why.
SELECT tenant, multiIf(tool != '', tool, operation = 'spend', merchant_id, model) AS call, reason, count() AS calls, max(time) AS last_at
FROM remit.calls
WHERE time >= $since AND time < $until AND $tenant
  AND decision = 'deny'
GROUP BY ALL
ORDER BY calls DESC, tenant, call, reason
