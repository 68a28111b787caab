-- One row for each task that has been opened. A task's id can be used again once the task has been forgotten, so each
-- event belongs to the latest opening before it.
CREATE OR REPLACE VIEW remit.tasks AS
WITH
    anyIf(e.data, e.action = 'opened') AS opened,
    anyIf(e.data, e.action = 'closed') AS closed,
    argMaxIf(e.data, (e.position, e.ordinal), e.action IN ('opened', 'extended')) AS latest_term,
    if(e.action = 'topped_up', JSONExtractInt(e.data, 'amount_minor'), 0) AS added,
    parseDateTime64BestEffortOrNull(JSONExtractString(e.data, 'until'), 3, 'UTC') AS added_until
SELECT
    tenant, task_id,
    if(closed != '' OR ifNull(expires_at <= now64(), false), 'closed', 'open') AS status,
    JSONExtract(opened, 'spenders', 'Array(String)') AS spenders,
    JSONExtractString(opened, 'currency') AS currency,
    JSONExtractInt(opened, 'budget_minor') + topped_up_minor AS budget_minor,
    sumIf(added, ifNull(added_until > now64(), true)) AS topped_up_minor,
    JSONExtract(opened, 'max_token_minor', 'Nullable(Int64)') AS max_token_minor,
    JSONExtractString(opened, 'every') AS every,
    JSONExtractString(opened, 'time_zone') AS time_zone,
    JSONExtractString(opened, 'cost_centre') AS cost_centre,
    JSONExtractString(opened, 'account_code') AS account_code,
    coalesce(nullIf(JSONExtractString(opened, 'by', 'user'), ''), JSONExtractString(opened, 'by', 'key_id')) AS opened_by,
    minIf(e.time, e.action = 'opened') AS opened_at,
    parseDateTime64BestEffortOrNull(JSONExtractString(latest_term, 'expires_at'), 3, 'UTC') AS expires_at,
    minIfOrNull(e.time, e.action = 'closed') AS closed_at
FROM (
    SELECT
        position, ordinal, time, tenant, data,
        splitByChar('.', type)[3] AS action,
        JSONExtractString(data, 'task_id') AS task_id,
        countIf(action = 'opened') OVER (PARTITION BY tenant, task_id ORDER BY position, ordinal) AS opening
    FROM remit.event_rows FINAL
    WHERE type IN ('remit.task.opened.v1', 'remit.task.topped_up.v1', 'remit.task.extended.v1', 'remit.task.closed.v1')
) AS e
GROUP BY tenant, task_id, e.opening;
