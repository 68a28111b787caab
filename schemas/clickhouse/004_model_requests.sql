-- A model request: place, output cap, the requested cap if it was above the model's, unknown fields (space-separated),
-- prompt id.
ALTER TABLE remit.call_rows ADD COLUMN IF NOT EXISTS request SimpleAggregateFunction(max, Tuple(UInt64, Int64, Int64, String, String));

-- The output cap after a limit lowered it, or 0 if none did.
ALTER TABLE remit.call_rows ADD COLUMN IF NOT EXISTS output_cap SimpleAggregateFunction(max, Int64);

-- From the provider's response: its name for the model, its id for the request.
ALTER TABLE remit.call_rows ADD COLUMN IF NOT EXISTS upstream SimpleAggregateFunction(max, Tuple(String, String));
