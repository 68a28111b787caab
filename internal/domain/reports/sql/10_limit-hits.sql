-- Limit hits
-- For each limit, the calls that it denied, that are waiting on it, and that were allowed past it.
SELECT tenant, limit_name, countIf(decision = 'deny') AS denied, countIf(decision = 'pending') AS waiting,
  countIf(decision = 'allow') AS let_past, uniqExact(run_id) AS runs, max(time) AS last_at
FROM remit.calls
WHERE time >= $since AND time < $until AND $tenant
  AND limit_name != ''
GROUP BY ALL
ORDER BY count() DESC, tenant, limit_name
