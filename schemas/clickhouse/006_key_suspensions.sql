-- A key is suspended from a recovery until an operator confirms it.
ALTER TABLE remit.key_rows ADD COLUMN IF NOT EXISTS suspended Bool;

ALTER TABLE remit.key_rows ADD COLUMN IF NOT EXISTS run_id String;
