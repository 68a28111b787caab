-- Purchases
-- What each spend token cost in each month, in its currency's minor unit. accrued_minor is the change in what has been used and not yet charged. A charge or a fee without a token has a row with its settlement_id.
SELECT time, tenant, task_id, cost_centre, account_code, merchant_id, nonce, settlement_id, run_id, call_id, currency,
  accrued_minor, charged_minor, refunded_minor, fees_minor, exchange_minor, spent_minor, memo_ref, adjustment_for
FROM (
  SELECT min(p.time) AS time, period, tenant, task_id, cost_centre, account_code, if(call_id = '', p.settlement_id, '') AS settlement_id,
    run_id, call_id, currency, adjustment_for,
    sumIf(amount_minor, type = 'accrual') AS accrued_minor,
    sumIf(amount_minor, type = 'charge') AS charged_minor,
    -sumIf(amount_minor, type IN ('refund', 'refund_reversal', 'return', 'chargeback')) AS refunded_minor,
    sumIf(amount_minor, type = 'fee') AS fees_minor,
    sumIf(amount_minor, type = 'exchange_difference') AS exchange_minor,
    sum(amount_minor) AS spent_minor
  FROM remit.purchase_costs AS p
  WHERE p.time >= $since AND p.time < $until AND $tenant
  GROUP BY ALL
  HAVING (accrued_minor, charged_minor, refunded_minor, fees_minor, exchange_minor) != (0, 0, 0, 0, 0)
) AS costs
LEFT JOIN (SELECT call_id, merchant_id, nonce, memo_ref FROM remit.payments) AS tokens USING call_id
ORDER BY time, tenant, call_id, settlement_id, currency, adjustment_for, task_id, cost_centre, account_code
