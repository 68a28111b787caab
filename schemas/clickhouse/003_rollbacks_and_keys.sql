-- place, required scopes with spaces between, rollback owner, rollback instructions, reversible
ALTER TABLE remit.call_rows ADD COLUMN IF NOT EXISTS entry SimpleAggregateFunction(max, Tuple(UInt64, String, String, String, Bool));

-- by_run lets one granule in 40 through in vain, which in a long table is most of what a run's trail would read.
ALTER TABLE remit.call_rows ADD INDEX IF NOT EXISTS by_run_finely run_id TYPE bloom_filter(0.0001) GRANULARITY 1;

-- Each key as it stood at a registry version. The last one wins.
-- It has no primary index, since row policies do not hide the ids that one would hold.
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
