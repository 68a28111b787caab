-- place, output cap, the request's own cap if that was above the model's, unknown fields with spaces between, prompt id
ALTER TABLE remit.call_rows ADD COLUMN IF NOT EXISTS request SimpleAggregateFunction(max, Tuple(UInt64, Int64, Int64, String, String));

-- The output cap as a limit has lowered it, or 0.
ALTER TABLE remit.call_rows ADD COLUMN IF NOT EXISTS output_cap SimpleAggregateFunction(max, Int64);

-- the provider's name for the model, and for the request
ALTER TABLE remit.call_rows ADD COLUMN IF NOT EXISTS upstream SimpleAggregateFunction(max, Tuple(String, String));
