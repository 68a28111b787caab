// Package reconciliation compares the money that has moved with the money that was authorized, and raises an exception
// where they differ. An open exception stops its task's spending until an operator resolves it.
//
// It learns of tokens and their uses from the issuer's events. Settlement records come from operators, through the
// gateway, and from the rails, as rail.reported events. It answers each new record with settlement.recorded, which the
// ledger and the issuer fold too. It knows no rail by name: what differs between rails is in each token's event.
//
// The state and the rules do no I/O, and are given the time:
//
//   - state.go and settlement_state.go fold the log, and token.go tracks each token's uses and the charges that they still expect.
//   - batch.go and prepare.go get an operator's records ready, and book.go and plan.go decide what becomes of each.
//   - records.go recognizes a record by its own id. entries.go, entry_group.go and reports.go recognize the same money
//     in another file, in other words or split otherwise, and stored.go does that for events that lack a source.
//     restate.go books a record anew when a further report adds to it.
//   - match.go checks a charge against its token, side_costs.go separates fees and exchange differences from it, and
//     refunds.go checks what has come back.
//   - dry_run.go books a batch on a copy of the state.
//   - exception.go holds the exceptions. resolve.go, withdraw.go, list.go and suggest.go have the rules of the operators'
//     other commands.
//
// service.go connects the service to the bus, and the handlers answer its commands.
package reconciliation
