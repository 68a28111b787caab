-- Whether the reported cost was ever disputed. It stays true after a correction has ended the dispute.
ALTER TABLE remit.call_rows ADD COLUMN IF NOT EXISTS was_disputed SimpleAggregateFunction(max, Bool);

-- An operator's correction: place, cost, operator, time in milliseconds, reference of the reason in the payload store.
ALTER TABLE remit.call_rows ADD COLUMN IF NOT EXISTS correction SimpleAggregateFunction(max, Tuple(UInt64, Int64, String, Int64, String));
