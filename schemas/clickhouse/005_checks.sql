-- The place in the log of each event that a row was made from, so that a lost row is noticed even after merges.
-- A row that arrives twice repeats its places. The check removes repeats, which costs less than doing so in every merge.
ALTER TABLE remit.call_rows ADD COLUMN IF NOT EXISTS places SimpleAggregateFunction(groupArrayArray, Array(UInt64));

-- How many events the log has given each table up to the position, and a hash of the tables' definitions.
ALTER TABLE remit.progress
    ADD COLUMN IF NOT EXISTS events UInt64,
    ADD COLUMN IF NOT EXISTS call_events UInt64,
    ADD COLUMN IF NOT EXISTS approval_events UInt64,
    ADD COLUMN IF NOT EXISTS payment_events UInt64,
    ADD COLUMN IF NOT EXISTS layout String;
