-- The answer that a call would have had, if only observing allowed it: decision, reason, limit, message.
ALTER TABLE remit.call_rows ADD COLUMN IF NOT EXISTS would SimpleAggregateFunction(max, Tuple(String, String, String, String));

-- What was found while the call was observed: place, whether it was observed, the reason and the message of each check
-- that it failed, the cause of the approval that it would have needed, an unreviewed MCP tool's server, name, hash and
-- read-only hint, and an unlisted model's entry as JSON.
ALTER TABLE remit.call_rows ADD COLUMN IF NOT EXISTS observation
    SimpleAggregateFunction(max, Tuple(UInt64, Bool, Array(String), Array(String), String, String, String, String, Bool, String));

-- How the call came in: place, whether Remit meters it, whether Remit forwards it, the schema hash that it claimed, its
-- input tokens, the most uses of a hosted tool, whether its user is merely asserted, and whether its agent is.
ALTER TABLE remit.call_rows ADD COLUMN IF NOT EXISTS origin
    SimpleAggregateFunction(max, Tuple(UInt64, Bool, Bool, String, Int64, Int64, Bool, Bool));
