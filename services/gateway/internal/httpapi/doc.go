// Package httpapi is Remit's own HTTP API. The router calls its handlers with requests whose keys are known, and they
// send commands to the services through package edge. The service that owns a command checks whether the key may use it.
//
// Most operations are one declaration that names a command and a function that reads its input; see forward in
// routes.go. To add one, declare it in the file for its area and run go generate ./schemas.
//
//   - intents.go: asking for a decision, waiting for it, and reporting the outcome.
//   - approvals.go: approvals, and Slack's requests.
//   - runs.go: runs, budgets and payloads. costs.go: disputed and corrected costs.
//   - policy.go, keys.go and freezes.go: what the registry holds.
//   - spending.go: tasks, spend tokens and rails. settlements.go and import.go: reconciliation.
//   - analytics.go: reports and SQL. log.go: exports of the log, and evidence.
//   - status.go: health and status.
//   - input.go has the readers that several areas share.
package httpapi
