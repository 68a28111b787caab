-- This file runs before the first migration. Every release reads this table before it trusts any other, in order to
-- recognize a database that is newer than itself, so the table's name and columns must never change.

CREATE DATABASE IF NOT EXISTS remit;

-- An upgrade first inserts the version that it is going to, with finished = false. It then inserts a row with finished
-- = true for each migration as it ends. So the schema's version is the highest finished one, and a higher row that is
-- not finished means that an upgrade is running or was interrupted. Two instances that start at once may both insert
-- the same rows.
CREATE TABLE IF NOT EXISTS remit.schema_migrations
(
    version  UInt32,
    finished Bool,
    time     DateTime('UTC') DEFAULT now()
)
ENGINE = MergeTree
ORDER BY version
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;
