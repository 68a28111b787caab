-- Cost by model
-- Cost for each model, with the tokens that were charged for.
SELECT model, count() AS calls, sum(c.input_tokens + c.cache_read_tokens + c.cache_write_tokens) AS tokens_in,
  sum(c.output_tokens) AS tokens_out, sum(c.cost_usd) AS cost_usd
FROM remit.model_calls AS c
WHERE time >= $since AND time < $until AND $tenant
  AND decision = 'allow'
GROUP BY ALL
ORDER BY cost_usd DESC, model
