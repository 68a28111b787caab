package gateway

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

func spendingRoutes() []Route {
	const overseers = " Needs admin:tasks, admin:reconcile or admin:audit."
	ofTasks := append([]string{"status", "task_id"}, paged...)
	return []Route{
		{
			Pattern: "POST /v1/tasks", Name: "openTask", Summary: "Give some agents a budget to spend. Needs admin:tasks.",
			Query: []string{"tenant"}, Body: api.TaskRequest{}, Status: http.StatusCreated, Action: forward(commands.OpenTask, readTask),
		},
		{
			Pattern: "GET /v1/tasks", Name: "listTasks", Summary: "List tasks, oldest first." + overseers,
			Query: append([]string{"status"}, paged...), Action: forward(commands.ListTasks, readTaskPage),
		},
		{
			Pattern: "GET /v1/tasks/{task_id}", Name: "getTask", Summary: "Get what a task holds, has spent and has left. For its spenders, and whoever can list it.",
			Query: []string{"tenant"}, Action: forward(commands.GetTask, readTaskPage),
		},
		{
			Pattern: "DELETE /v1/tasks/{task_id}", Name: "closeTask", Summary: "Close a task, and revoke its tokens that are still good. Needs admin:tasks.",
			Query: []string{"tenant"}, Action: forward(commands.CloseTask, readTaskPage),
		},
		{
			Pattern: "POST /v1/spend-tokens", Name: "requestToken", Summary: "Ask for a spend token. A denial is a 200 too.",
			Body: api.SpendRequest{}, Action: Action{Reply: api.Decision{}, serve: (*gateway).requestToken},
		},
		{
			Pattern: "GET /v1/spend-tokens", Name: "listTokens", Summary: "List what has become of tokens, oldest first." + overseers,
			Query: ofTasks, Action: forward(commands.ListTokens, readTaskPage),
		},
		{
			Pattern: "GET /v1/spend-tokens/{nonce}", Name: "getToken", Summary: "Get what has become of a token. For its key, and whoever can list it.",
			Action: forward(commands.GetToken, readPathID("nonce")),
		},
		{
			Pattern: "DELETE /v1/spend-tokens/{nonce}", Name: "revokeToken", Summary: "Refuse all later uses of a token. For its key, or admin:tasks.",
			Action: forward(commands.RevokeToken, readPathID("nonce")),
		},
		{
			Pattern: "POST /v1/redemptions", Name: "redeem", Summary: "Use a token on the rail direct, as its merchant. Needs rail:redeem. A refusal is a 200 too.",
			Body: api.RedemptionRequest{}, Action: forward(commands.Redeem, readBody[api.RedemptionRequest]),
		},
		{
			Pattern: "POST /v1/spend-tokens/{nonce}/card", Name: "getCard", Summary: "Get a token's virtual card, with the token's key.",
			Action: forward(commands.GetCard, readPathID("nonce")),
		},
		{
			Pattern: "POST /stripe/webhook", Name: "stripeEvent", Summary: "Take an event of Stripe Issuing, signed by Stripe.",
			Public: true, Action: Action{Media: mediaJSON, serve: (*gateway).stripeEvent},
		},
		{
			Pattern: "POST /v1/spend-tokens/{nonce}/transfer", Name: "transfer", Summary: "Make a credit transfer of a token, with the token's key.",
			Body: api.TransferRequest{}, Action: forward(commands.Transfer, readOnToken[api.TransferRequest]),
		},
		{
			Pattern: "POST /v1/spend-tokens/{nonce}/x402", Name: "payX402", Summary: "Have a 402 challenge paid with a token, with the token's key.",
			Body: api.X402Request{}, Action: forward(commands.PayX402, readOnToken[api.X402Request]),
		},
		{
			Pattern: "GET /v1/transfers", Name: "listTransfers", Summary: "List credit transfers, oldest first." + overseers,
			Query: ofTasks, Action: forward(commands.ListTransfers, readTaskPage),
		},
		{
			Pattern: "DELETE /v1/transfers/{nonce}", Name: "cancelTransfer", Summary: "Cancel a transfer that is in no file. Needs admin:reconcile.",
			Action: forward(commands.CancelTransfer, readPathID("nonce")),
		},
		{
			Pattern: "POST /v1/transfer-files", Name: "exportTransfers", Summary: "Collect the pending transfers into a pain.001 file. Needs admin:reconcile.",
			Query: []string{"tenant"}, Body: api.TransferFileRequest{}, Action: forward(commands.ExportTransfers, readTransferExport),
		},
		{
			Pattern: "POST /v1/settlements", Name: "reconcile", Summary: "Match records of money that has moved. Needs admin:reconcile.",
			Query: []string{"tenant"}, Body: api.Settlements{}, Action: forward(commands.Reconcile, readSettlements),
		},
		{
			Pattern: "POST /v1/settlements/import", Name: "importSettlements",
			Summary: "Match a camt.053, camt.054 or CSV file, or a ZIP of them, as the body. Accept application/jsonl for progress. Needs admin:reconcile.",
			Query:   []string{"rail", "tenant", "decimal", "dates"}, Action: Action{Reply: api.Reconciled{}, serve: (*gateway).importSettlements},
		},
		{
			Pattern: "GET /v1/exceptions", Name: "listExceptions", Summary: "List exceptions, oldest first." + overseers,
			Query: ofTasks, Action: forward(commands.ListExceptions, readTaskPage),
		},
		{
			Pattern: "POST /v1/exceptions/{id}/resolve", Name: "resolveException", Summary: "End an exception, with a note. Needs admin:reconcile.",
			Body: api.Resolution{}, Action: forward(commands.ResolveException, readResolution),
		},
	}
}

func readTask(x *exchange) (api.TaskRequest, error) {
	request, err := readBody[api.TaskRequest](x)
	err = cmp.Or(err, x.takeTenant(&request.Tenant))
	return request, err
}

func readTaskPage(x *exchange) (commands.TaskPage, error) {
	page, err := readPage(x)
	taskID, status := cmp.Or(x.PathValue("task_id"), x.query.Get("task_id")), x.query.Get("status")
	return commands.TaskPage{Page: page, TaskID: taskID, Status: status}, cmp.Or(err, ident.Check("task_id", taskID), ident.Check("status", status))
}

func readOnToken[Request any](x *exchange) (commands.OnToken[Request], error) {
	nonce, nonceErr := readPathID("nonce")(x)
	request, err := readBody[Request](x)
	return commands.OnToken[Request]{Nonce: nonce, Request: request}, cmp.Or(nonceErr, err)
}

func readTransferExport(x *exchange) (export commands.TransferExport, err error) {
	export.TransferFileRequest, err = readBody[api.TransferFileRequest](x)
	err = cmp.Or(err, x.takeTenant(&export.Tenant))
	return export, err
}

func readResolution(x *exchange) (commands.ExceptionResolution, error) {
	id, idErr := readPathID("id")(x)
	resolution, err := readBody[api.Resolution](x)
	return commands.ExceptionResolution{Resolution: resolution, ExceptionID: id}, cmp.Or(idErr, err)
}

func (g *gateway) requestToken(x *exchange) error {
	request, err := readBody[api.SpendRequest](x)
	if err != nil {
		return err
	}
	decision, err := call(g, x, commands.Spend, commands.TracedSpend{SpendRequest: request, TraceID: traceID(x.Header.Get("Traceparent"))})
	if err != nil {
		return err
	}
	return g.writeDecision(x, decision)
}

// writeDecision has the issuer add its token to the allow of a purchase.
func (g *gateway) writeDecision(x *exchange, decision api.Decision) (err error) {
	if decision.Nonce != "" {
		if decision, err = call(g, x, commands.HandToken, decision); err != nil {
			return err
		}
	}
	return x.writeJSON(decision)
}

// stripeEvent passes the body on as it came, since that is what Stripe has signed.
func (g *gateway) stripeEvent(x *exchange) error {
	body, err := x.body(MaxBodyBytes, signedMemory)
	if err != nil {
		return err
	}
	reply, err := call(g, x, commands.StripeEvent, commands.SignedBody{Signature: strings.ToValidUTF8(x.Header.Get("Stripe-Signature"), "?"), Body: body})
	if err != nil {
		return err
	}
	x.w.Header().Set("Stripe-Version", reply.Version)
	return x.writeJSON(struct {
		Approved *bool `json:"approved,omitzero"`
	}{reply.Approved})
}
