-- Scopes granted and never used
-- For each tenant's active keys, the tool, model and spend scopes under which no call was allowed in the time range.
SELECT tenant, key_id, role, agent, scope, created_at
FROM (
  SELECT tenant, key_id, role, agent, created_at, arrayJoin(scopes) AS scope, replaceRegexpOne(scope, '_requires_approval$', '') AS granted
  FROM remit.keys
  WHERE status = 'active' AND tenant != '' AND $tenant
    AND match(scope, '^(tool|model|spend):') AND NOT endsWith(scope, '_blocked')
) AS k
LEFT JOIN (
  SELECT key_id, groupUniqArrayArray(scopes) AS used
  FROM (SELECT DISTINCT key_id, scopes FROM remit.calls WHERE time >= $since AND time < $until AND $tenant
    AND decision = 'allow')
  GROUP BY key_id
) AS u USING key_id
WHERE NOT arrayExists(one -> if(endsWith(granted, '*'), startsWith(one, left(granted, -1)), one = granted), used)
ORDER BY tenant, role, key_id, scope
