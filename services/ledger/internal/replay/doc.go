// Package replay shows what a proposed policy would have changed. It runs the log through a private ledger, as if the
// policy had been applied at the start of a span of time and kept until its end, and reports the decisions that differ.
//
// The ledger service starts replays through Jobs (jobs.go), and lends each one its rules through the Ledger interface
// (ledger.go). The registry's rules come from package judge. replay.go reads the log, decide.go decides each call
// again, costs.go prices completions and corrections, and differences.go builds the report.
//
// A replay assumes that agents and approvers act as they did. A call that would newly be allowed is charged its whole
// hold, since it has no completion. A call that ran, and would now need approval, is assumed to get it.
package replay
