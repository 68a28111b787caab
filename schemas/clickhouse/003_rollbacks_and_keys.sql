-- From the tool's entry in the policy: place, required scopes (space-separated), rollback owner, rollback instructions,
-- reversible.
ALTER TABLE remit.call_rows ADD COLUMN IF NOT EXISTS entry SimpleAggregateFunction(max, Tuple(UInt64, String, String, String, Bool));

-- The index by_run has a false positive for one granule in 40. In a large table those granules would be most of what a
-- run's trail reads, so this index has a far lower rate.
ALTER TABLE remit.call_rows ADD INDEX IF NOT EXISTS by_run_finely run_id TYPE bloom_filter(0.0001) GRANULARITY 1;

-- Each key as it was at a registry version. The latest version wins. The table has no primary index, because an index
-- would hold key ids, which row policies do not hide from other tenants.
CREATE TABLE IF NOT EXISTS remit.key_rows
(
    key_id           String,
    registry_version UInt64,
    tenant           LowCardinality(String),
    role             String,
    user             String,
    agent            String,
    team             String,
    customer         String,
    scopes           Array(String),
    created_at       DateTime64(3, 'UTC'),
    expires_ms       Int64,
    revoked          Bool
)
ENGINE = ReplacingMergeTree(registry_version)
PRIMARY KEY tuple()
ORDER BY key_id
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;
