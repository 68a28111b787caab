// Package issuer is the spend-issuer service. It turns the ledger's holds into spend tokens, judges every use of a
// token, and runs the rails that move the money.
//
// It takes commands from the gateway, and learns of purchases, tasks, keys and settlements from the log. The ledger and
// reconciliation learn of tokens and their uses from its events.
//
// The state and the rules do no I/O, and are given the time:
//
//   - state.go folds the log, and token.go has the state of one token.
//   - issue.go creates a token for a reserved purchase, and hand_out.go gives it to a spender.
//   - use.go judges an attempt to use a token, by the same rules on every rail.
//   - revoke.go and close.go end a token. Closing it frees the rest of its hold.
//   - report.go passes the rails' records of charges to reconciliation.
//   - list.go shows tokens.
//
// service.go connects the service to the bus, and handlers.go answers the commands about tokens. rails.go registers the
// rails. Each has a package under internal, and implements the interface in internal/rail.
package issuer
