package commands

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// Reconciliation's commands.
var (
	Reconcile         = define[Records, api.Reconciled](events.Reconciliation, "reconcile", Slow)
	ListExceptions    = define[TaskPage, api.List[api.Exception]](events.Reconciliation, "list_exceptions", Slow)
	ResolveExceptions = define[api.Resolutions, api.List[api.Exception]](events.Reconciliation, "resolve_exceptions", Slow)
	WithdrawRecord    = define[api.Withdrawal, api.Settlement](events.Reconciliation, "withdraw_record", Slow)
	MatchException    = define[ExceptionMatch, api.Matched](events.Reconciliation, "match_exception", Quick)
)

// Records is a batch of settlement records that the gateway has already validated.
type Records struct {
	Rail api.Rail `json:"rail"`
	// Tenant is the records' tenant, for a key that has none. It may be empty.
	Tenant  string          `json:"tenant"`
	Records []events.Record `json:"records"`
	// OnlyCheck imports nothing. It only reports whether a record conflicts with a known one.
	OnlyCheck bool `json:"only_check"`
	// DryRun, if set, books nothing, and reports what would be booked. Batches with the same value are parts of one
	// import, and each sees what those before it would have booked.
	DryRun string `json:"dry_run,omitempty"`
}

// ExceptionMatch names the token of an exception's record.
type ExceptionMatch struct {
	api.ExceptionMatch
	ExceptionID string `json:"exception_id"`
}
