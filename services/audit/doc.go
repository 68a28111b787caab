// Package audit is the service that proves and reports what Remit has done. It is not on the path of any decision.
//
// It verifies every commit of the log and signs checkpoints, projects the log into ClickHouse and answers queries from
// there, exports the evidence for a run, closes months, sends webhooks, and reads and erases payloads for operators. Its
// commands come from the gateway.
//
// The rules, which do no I/O:
//
//   - state.go folds the log.
//   - checkpoint.go signs checkpoints, and hands the log over to a new key.
//   - notify.go queues webhook deliveries, and keeps the list of those that failed.
//   - disclose.go decides which form of a call's arguments a key may read.
//   - close.go decides whether a month may be closed and signs its statement, and closings.go keeps the closed months.
//
// The I/O:
//
//   - service.go connects the service to the bus and to ClickHouse.
//   - handlers.go has the commands about checkpoints, the projection and failed deliveries.
//   - query_handler.go has those that ClickHouse answers: runs, trails, reports and analysts' SQL.
//   - suggest_handler.go suggests a policy from the calls that ClickHouse has, by the rules of package suggest.
//   - evidence_handler.go exports evidence, and payload_handler.go reads and erases payloads.
//   - closing_handler.go closes months and returns their files, and memo_handler.go puts purchases' memos into a report.
//   - webhook_worker.go sends webhooks, and payload_worker.go destroys expired payloads.
//
// Under internal/, projection writes to ClickHouse, queries reads from it, evidence builds a run's proofs, books makes a
// month's journal, and webhooks signs and sends one delivery.
package audit
