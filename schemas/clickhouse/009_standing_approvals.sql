-- Which of its standing approval's calls this one is, from 1. It is 0 for a call that no standing approval covers.
ALTER TABLE remit.call_rows ADD COLUMN IF NOT EXISTS standing_use SimpleAggregateFunction(max, Int64);
