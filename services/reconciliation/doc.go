// Package reconciliation compares the money that has moved with the money that was authorized, and raises an exception
// where they differ. An open exception stops its task's spending until an operator resolves it.
//
// It learns of tokens and their uses from the issuer's events. Settlement records come from operators, through the
// gateway, and from the rails, as rail.reported events. It answers each new record with settlement.recorded, which the
// ledger and the issuer fold too. It knows no rail by name: what differs between rails is in each token's event.
//
// The state and the rules do no I/O, and are given the time:
//
//   - state.go folds the log, and token.go tracks each token's uses and the charges that they still expect.
//   - book.go decides what becomes of a record, and match.go checks a charge against its token.
//   - records.go recognizes a record that is sent again, and duplicates.go one booking in two kinds of bank report.
//   - exception.go holds the exceptions, and resolve.go and list.go have the rules of the commands about them.
//
// service.go connects the service to the bus, and handlers.go answers its commands.
package reconciliation
