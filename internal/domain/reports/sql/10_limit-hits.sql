-- Limit hits
-- The calls that a limit denied, holds back, or let past it in a lesser form.
SELECT tenant, limit_name, countIf(decision = 'deny') AS denied, countIf(decision = 'pending') AS waiting, countIf(decision = 'allow') AS let_past,
  uniqExact(run_id) AS runs, max(time) AS last_at
FROM remit.calls
WHERE time >= $since AND time < $until AND $tenant
  AND limit_name != ''
GROUP BY ALL
ORDER BY count() DESC, tenant, limit_name
