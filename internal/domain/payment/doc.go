// Package payment holds what all services that deal with purchases must agree on. Services share no state, so
// authorization, the ledger, the issuer and reconciliation each fold the log with this code, and come to the same
// tasks ([Tasks]) and the same counts for a spend token ([TokenBalance]).
//
// It also derives a token's nonce, and checks the amounts, currencies and settlement records that callers send.
// It does no I/O.
package payment
