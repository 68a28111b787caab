// Package events defines the format of Remit's log, and verifies that a log has not been altered. It opens no files and
// makes no connections, so an auditor can check an export with this package alone, without trusting a running Remit.
//
// Remit is a control plane that decides what AI agents may do and spend. Package [github.com/remit-gateway/remit/api]
// explains its terms. Remit records every decision in an append-only log before it answers, and rebuilds all its state
// from that log.
//
// # The log
//
// The log is a sequence of commits, whose positions count from 1. A [Commit] is a batch of events from one [Service], and
// names the hash of that service's previous commit. An [Event] is stored as a CloudEvent, and its [Data] is a pointer to
// one of the structs that [Types] lists. A [Checkpoint] is the Merkle root of all commits up to a position. Remit signs
// checkpoints with the log's key, so any change to an earlier commit can be detected.
//
// A typical allowed call leaves three events: [IntentCleared] when the policy allows it, [BudgetReserved] when its limits
// have room, and [BudgetSettled] when it completes. A denied call ends in [IntentDenied] or [BudgetRefused]. A purchase
// continues after BudgetReserved with [TokenIssued], [TokenUsed] and [SettlementRecorded]. [RefOf] finds the tenant, run
// and call of any event.
//
// The log cannot be erased, so it holds no arguments, comments or secrets. Those are in a separate, encrypted payload
// store, which can be. A string field whose name ends in Ref locates an entry there, unless its comment says otherwise.
//
// # Verifying
//
//   - [VerifyExport] checks the output of "remit log export", which has one line of JSON for each commit.
//     [ParseCommit] then reads the commit in a line.
//   - [VerifyExportAgainst] also checks an export against checkpoints that were stored outside Remit, which detects a
//     truncated or re-signed log.
//   - [Evidence.Verify] checks the events of a single run, without the rest of the log.
//
// Each takes the log's public key, which Remit serves at /.well-known/remit-log-key. Get the key ahead of time, and not
// from whoever supplies the file.
//
// The functions that create commits, checkpoints and proofs are those that Remit itself writes the log with.
package events
