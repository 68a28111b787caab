-- The numbered files are migrations. Each runs once, in order, and is then recorded in schema_migrations. A crash or a
-- second instance can still repeat one, so every statement must be safe to run again. Do not edit a released statement.
--
-- Rows arrive at least once. The tables merge duplicates away in the background, and the views read them with FINAL.

CREATE DATABASE IF NOT EXISTS remit;

-- Every event of the log. position is that of its commit, and ordinal is its index in the commit.
CREATE TABLE IF NOT EXISTS remit.event_rows
(
    position UInt64 CODEC(Delta, LZ4),
    ordinal  UInt16,
    time     DateTime64(3, 'UTC') CODEC(Delta, LZ4),
    id       String,
    service  LowCardinality(String),
    type     LowCardinality(String),
    tenant   LowCardinality(String),
    run_id   String,
    call_id  String,
    void     Bool,
    data     String,
    INDEX by_run run_id TYPE bloom_filter GRANULARITY 1
)
ENGINE = ReplacingMergeTree
PARTITION BY toYYYYMM(time)
ORDER BY (position, ordinal)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_bytes_for_wide_part = 67108864;

-- One row for each call, once merged. Each event of a call writes the columns that it knows, and max() combines them.
-- Unlike a sum, max() gives the same result in any order and however often a row arrives.
--
-- Values that a later event can change are grouped in a tuple that starts with the event's place, so the latest event
-- wins. A place is the commit's position shifted left by 16 bits, plus the event's ordinal. The comment above each tuple
-- lists its elements. Amounts are in billionths of a dollar.
CREATE TABLE IF NOT EXISTS remit.call_rows
(
    time             DateTime64(3, 'UTC') CODEC(Delta, LZ4),
    call_id          String,
    tenant           LowCardinality(String),
    run_id           String,
    key_id           SimpleAggregateFunction(max, String),
    intent_id        SimpleAggregateFunction(max, String),
    role             SimpleAggregateFunction(max, String),
    team             SimpleAggregateFunction(max, String),
    service_account  SimpleAggregateFunction(max, String),
    workspace        SimpleAggregateFunction(max, String),
    user             SimpleAggregateFunction(max, String),
    customer         SimpleAggregateFunction(max, String),
    agent            SimpleAggregateFunction(max, String),
    agent_version    SimpleAggregateFunction(max, String),
    prompt_version   SimpleAggregateFunction(max, String),
    model            SimpleAggregateFunction(max, String),
    tool             SimpleAggregateFunction(max, String),
    operation        SimpleAggregateFunction(max, String),
    arguments_digest SimpleAggregateFunction(max, String),
    -- place, registry version, schema hash, execution type, risk tier, owner team, trace id
    judgement        SimpleAggregateFunction(max, Tuple(UInt64, UInt64, String, String, String, String, String)),
    -- place, decision, reason, limit, hold, message
    verdict          SimpleAggregateFunction(max, Tuple(UInt64, String, String, String, Int64, String)),
    -- place, outcome, cost, estimated, over hold
    charge           SimpleAggregateFunction(max, Tuple(UInt64, String, Int64, Bool, Bool)),
    latency_ms         SimpleAggregateFunction(max, Int64),
    retries            SimpleAggregateFunction(max, Int64),
    input_tokens       SimpleAggregateFunction(max, Int64),
    output_tokens      SimpleAggregateFunction(max, Int64),
    cache_read_tokens  SimpleAggregateFunction(max, Int64),
    cache_write_tokens SimpleAggregateFunction(max, Int64),
    notes_ref          SimpleAggregateFunction(max, String),
    reduced            SimpleAggregateFunction(max, Bool),
    uses               SimpleAggregateFunction(max, Int64),
    -- place, approval id, approvers (one a line), time of the grant in milliseconds, digest of the approved arguments
    approval           SimpleAggregateFunction(max, Tuple(UInt64, String, String, Int64, String)),
    -- place, reference of the arguments in the payload store
    logged             SimpleAggregateFunction(max, Tuple(UInt64, String)),
    INDEX by_run run_id TYPE bloom_filter GRANULARITY 1
)
ENGINE = AggregatingMergeTree
PARTITION BY toYYYYMM(time)
PRIMARY KEY time
ORDER BY (time, call_id, tenant, run_id)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_bytes_for_wide_part = 67108864;

-- A second copy of the events about approvals, so that the approvals view need not scan event_rows.
CREATE TABLE IF NOT EXISTS remit.approval_rows
(
    position    UInt64,
    ordinal     UInt16,
    time        DateTime64(3, 'UTC'),
    approval_id String,
    type        LowCardinality(String),
    tenant      LowCardinality(String),
    run_id      String,
    call_id     String,
    data        String
)
ENGINE = ReplacingMergeTree
PARTITION BY toYYYYMM(time)
ORDER BY (position, ordinal)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_bytes_for_wide_part = 67108864;

-- One row that says how far the log has been projected. It is written after the rows that it covers, so a crash repeats
-- some rows and skips none.
CREATE TABLE IF NOT EXISTS remit.progress
(
    position UInt64,
    hash     String,
    one      UInt8 DEFAULT 1
)
ENGINE = ReplacingMergeTree(position)
ORDER BY one;
