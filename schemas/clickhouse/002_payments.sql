-- A spend request: task id, merchant id, amount ceiling, currency, requested lifetime in seconds, requested uses.
ALTER TABLE remit.call_rows ADD COLUMN IF NOT EXISTS purchase SimpleAggregateFunction(max, Tuple(String, String, Int64, String, Int64, Int64));

-- A second copy of the events about tokens, settlements and exceptions, so that their views need not scan event_rows.
CREATE TABLE IF NOT EXISTS remit.payment_rows
(
    position UInt64,
    ordinal  UInt16,
    time     DateTime64(3, 'UTC'),
    type     LowCardinality(String),
    tenant   LowCardinality(String),
    run_id   String,
    call_id  String,
    data     String,
    INDEX by_run run_id TYPE bloom_filter GRANULARITY 1
)
ENGINE = ReplacingMergeTree
PARTITION BY toYYYYMM(time)
ORDER BY (position, ordinal)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_bytes_for_wide_part = 67108864;
