-- Approval waiting time
-- How long people took to grant or deny, in seconds.
SELECT tenant, approval_policy, count() AS asked, countIf(status IN ('granted', 'bypassed')) AS granted, countIf(status = 'denied') AS denied,
  countIf(status = 'expired') AS expired, countIf(status = 'pending') AS pending,
  intDiv(ifNull(quantileExactIf(0.5)(waited_ms, status IN ('granted', 'bypassed', 'denied')), 0), 1000) AS median_s,
  intDiv(ifNull(quantileExactIf(0.95)(waited_ms, status IN ('granted', 'bypassed', 'denied')), 0), 1000) AS p95_s
FROM remit.approvals
WHERE requested_at >= $since AND requested_at < $until AND $tenant
GROUP BY ALL
ORDER BY p95_s DESC, tenant, approval_policy
