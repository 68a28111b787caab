-- Whether the reported cost was disputed, even if that has ended since.
ALTER TABLE remit.call_rows ADD COLUMN IF NOT EXISTS was_disputed SimpleAggregateFunction(max, Bool);

-- place, cost, operator, time in milliseconds, reference of the reason
ALTER TABLE remit.call_rows ADD COLUMN IF NOT EXISTS correction SimpleAggregateFunction(max, Tuple(UInt64, Int64, String, Int64, String));
