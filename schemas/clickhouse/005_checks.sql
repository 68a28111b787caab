-- The place of every event that went into a row, so that the integrity check notices a lost row even after merges. A
-- row that arrives twice repeats its places. The check removes the duplicates, which is cheaper than doing so in every
-- merge.
ALTER TABLE remit.call_rows ADD COLUMN IF NOT EXISTS places SimpleAggregateFunction(groupArrayArray, Array(UInt64));

-- What the integrity check expects: the number of events in each table up to the position, and a hash of the tables'
-- definitions.
ALTER TABLE remit.progress
    ADD COLUMN IF NOT EXISTS events UInt64,
    ADD COLUMN IF NOT EXISTS call_events UInt64,
    ADD COLUMN IF NOT EXISTS approval_events UInt64,
    ADD COLUMN IF NOT EXISTS payment_events UInt64,
    ADD COLUMN IF NOT EXISTS layout String;
