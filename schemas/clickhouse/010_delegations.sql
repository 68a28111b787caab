-- For a sub-agent's call: the keys above its own, from the top down, and the name that each of them gave to its child.
-- Both have one entry on each line, and are empty for any other call.
ALTER TABLE remit.call_rows ADD COLUMN IF NOT EXISTS ancestors SimpleAggregateFunction(max, String);
ALTER TABLE remit.call_rows ADD COLUMN IF NOT EXISTS sub_agent_names SimpleAggregateFunction(max, String);

-- For a sub-agent's key: the keys above it, in the same form, and its cap: whether it has one, and the amount.
ALTER TABLE remit.key_rows ADD COLUMN IF NOT EXISTS ancestors String;
ALTER TABLE remit.key_rows ADD COLUMN IF NOT EXISTS cap Tuple(Bool, Int64);
