package commands

import (
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// Spend asks authorization for a purchase. If it is allowed, the decision has the nonce, and HandToken then adds the
// token.
var Spend = define[TracedSpend, api.Decision](events.Authorization, "spend", Quick)

// The ledger's commands on tasks.
var (
	OpenTask  = define[api.TaskRequest, api.Task](events.Ledger, "open_task", Quick)
	GetTask   = define[TaskPage, api.Task](events.Ledger, "get_task", Quick)
	CloseTask = define[TaskPage, api.Task](events.Ledger, "close_task", Quick)
	ListTasks = define[TaskPage, api.List[api.Task]](events.Ledger, "list_tasks", Quick)
)

// The issuer's commands.
var (
	HandToken   = define[api.Decision, api.Decision](events.Issuer, "hand_token", Quick)
	GetToken    = define[string, api.Payment](events.Issuer, "get_token", Quick)
	RevokeToken = define[string, api.Payment](events.Issuer, "revoke_token", Quick)
	ListTokens  = define[TaskPage, api.List[api.Payment]](events.Issuer, "list_tokens", Quick)

	Redeem   = define[api.RedemptionRequest, api.Redemption](events.Issuer, "redeem", Quick)
	GetCard  = define[string, api.Card](events.Issuer, "get_card", Slow)
	Transfer = define[OnToken[api.TransferRequest], api.Redemption](events.Issuer, "transfer", Quick)
	PayX402  = define[OnToken[api.X402Request], api.X402Payment](events.Issuer, "pay_x402", Quick)
	// QuoteX402 needs no token, and records nothing.
	QuoteX402 = define[api.X402QuoteRequest, api.X402Quote](events.Issuer, "quote_x402", Quick)
	// StripeEvent carries no key, since Stripe signs its requests.
	StripeEvent = define[SignedBody, StripeReply](events.Issuer, "stripe_event", Slow)

	ListTransfers   = define[TaskPage, api.List[api.Transfer]](events.Issuer, "list_transfers", Quick)
	CancelTransfer  = define[string, api.Transfer](events.Issuer, "cancel_transfer", Quick)
	ExportTransfers = define[TransferExport, api.TransferFile](events.Issuer, "export_transfers", Slow)
)

// TracedSpend is a spend request and the W3C trace that it is part of.
type TracedSpend struct {
	api.SpendRequest
	TraceID string `json:"trace_id,omitempty"`
}

// TaskPage names a task, or asks for a page of the items that belong to it. In a list, an empty TaskID means every
// task.
type TaskPage struct {
	Page
	TaskID string `json:"task_id"`
	// Status narrows a list, unless it is empty.
	Status string `json:"status"`
}

// CheckStatus returns an *api.Problem unless the status is empty, or one of these.
func (p TaskPage) CheckStatus(statuses ...string) error {
	if p.Status != "" && !slices.Contains(statuses, p.Status) {
		return api.CodeInvalid.Problemf("status must be one of %s", strings.Join(statuses, ", "))
	}
	return nil
}

// OnToken is a request about the token with a nonce.
type OnToken[Request any] struct {
	Nonce   string  `json:"nonce"`
	Request Request `json:"request"`
}

// SignedBody is an unverified request that claims to come from Stripe.
type SignedBody struct {
	Signature string `json:"signature"`
	Body      []byte `json:"body"`
}

// StripeReply answers a webhook.
type StripeReply struct {
	// Approved is nil unless the webhook asked about an authorization.
	Approved *bool  `json:"approved"`
	Version  string `json:"version"`
}

// TransferExport asks for a file of one tenant's transfers or, for "", of all that the key can see.
type TransferExport struct {
	api.TransferFileRequest
	Tenant string `json:"tenant"`
}
