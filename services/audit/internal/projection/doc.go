// Package projection copies the log into ClickHouse, and lets readers query the copy only while it is complete.
//
// The audit service runs one [Projector] in its active instance. The projector reads commits from the journal, turns
// their events into rows, and inserts the rows in batches. It keeps no checkpoint of its own: ClickHouse's progress
// table says where to resume. Rows arrive at least once, and the tables in schemas/clickhouse merge duplicates.
//
// The log is the source of truth, so ClickHouse is never patched. If it does not match the log, the projector empties
// it and projects the log again from the start.
//
// The write path:
//
//   - projector.go has the main loop, which fills one batch while it sends the one before.
//   - batch.go, call_rows.go and key_rows.go turn events into rows, with no I/O.
//   - tables.go maps rows to columns, and insert.go sends them, encoded by row_binary.go.
//   - store.go connects to ClickHouse and keeps the progress.
//   - migrate.go keeps the schema's version and runs migrations, and schema.go creates the views and drops everything.
//
// Integrity:
//
//   - check.go compares ClickHouse with the log, and errors.go says which of its errors mean damage.
//   - repair.go decides when to check and when to rebuild.
//   - lost_events.go first saves any events that only ClickHouse still has.
//
// The read path:
//
//   - status.go tracks the position and outages, and makes readers wait for a position.
//   - reader.go discards an answer if ClickHouse restarted or was emptied during the query.
package projection
