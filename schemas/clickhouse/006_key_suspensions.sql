-- After a recovery of the log, a key is suspended until an operator confirms it.
ALTER TABLE remit.key_rows ADD COLUMN IF NOT EXISTS suspended Bool;

-- The run that the key is bound to, if any.
ALTER TABLE remit.key_rows ADD COLUMN IF NOT EXISTS run_id String;
