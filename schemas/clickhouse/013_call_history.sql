-- A closed month shows each call as it was at a position of the log, so these columns keep what later events replace.
-- A row that arrives twice repeats its elements, which is harmless, since readers take the greatest one.
--
-- A row from before this migration gets its latest values as the default. That is enough, because no month was closed
-- before then.

-- Every decision: place, decision.
ALTER TABLE remit.call_rows ADD COLUMN IF NOT EXISTS verdicts
    SimpleAggregateFunction(groupArrayArray, Array(Tuple(UInt64, String)))
    DEFAULT if(verdict.1 = 0, [], [(verdict.1, verdict.2)]);

-- Every cost: whether it is an operator's correction, place, cost, estimated. A correction thus outranks any report.
ALTER TABLE remit.call_rows ADD COLUMN IF NOT EXISTS costs
    SimpleAggregateFunction(groupArrayArray, Array(Tuple(Bool, UInt64, Int64, Bool)))
    DEFAULT multiIf(correction.1 > 0, [(true, correction.1, correction.2, false)], charge.1 > 0, [(false, charge.1, charge.3, charge.4)], []);

-- The place of the last decision or cost. It lets a query find the calls that changed after a closing without reading
-- anything else of the others.
ALTER TABLE remit.call_rows ADD COLUMN IF NOT EXISTS changed
    SimpleAggregateFunction(max, UInt64)
    DEFAULT greatest(verdict.1, charge.1, correction.1);
