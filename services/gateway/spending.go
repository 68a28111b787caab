package gateway

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

func (g *gateway) spendingRoutes() []router.Route {
	const overseers = " Needs admin:tasks, admin:reconcile or admin:audit."
	ofTasks := append([]string{"status", "task_id"}, paged...)
	return []router.Route{
		{
			Pattern: "POST /v1/tasks", Name: "openTask", Summary: "Give some agents a budget to spend. Needs admin:tasks.",
			Query: []string{"tenant"}, Body: api.TaskRequest{}, Status: http.StatusCreated, Handler: forward(g, commands.OpenTask, readTask),
		},
		{
			Pattern: "GET /v1/tasks", Name: "listTasks", Summary: "List tasks, oldest first." + overseers,
			Query: append([]string{"status"}, paged...), Handler: forward(g, commands.ListTasks, readTaskPage),
		},
		{
			Pattern: "GET /v1/tasks/{task_id}", Name: "getTask", Summary: "Get what a task holds, has spent and has left. For its spenders, and whoever can list it.",
			Query: []string{"tenant"}, Handler: forward(g, commands.GetTask, readTaskPage),
		},
		{
			Pattern: "DELETE /v1/tasks/{task_id}", Name: "closeTask", Summary: "Close a task, and revoke its tokens that are still good. Needs admin:tasks.",
			Query: []string{"tenant"}, Handler: forward(g, commands.CloseTask, readTaskPage),
		},
		{
			Pattern: "POST /v1/spend-tokens", Name: "requestToken", Summary: "Ask for a spend token. A denial is a 200 too.",
			Body: api.SpendRequest{}, Handler: router.Handler{Reply: api.Decision{}, Serve: g.requestToken},
		},
		{
			Pattern: "GET /v1/spend-tokens", Name: "listTokens", Summary: "List what has become of tokens, oldest first." + overseers,
			Query: ofTasks, Handler: forward(g, commands.ListTokens, readTaskPage),
		},
		{
			Pattern: "GET /v1/spend-tokens/{nonce}", Name: "getToken", Summary: "Get what has become of a token. For its key, and whoever can list it.",
			Handler: forward(g, commands.GetToken, readPathID("nonce")),
		},
		{
			Pattern: "DELETE /v1/spend-tokens/{nonce}", Name: "revokeToken", Summary: "Refuse all later uses of a token. For its key, or admin:tasks.",
			Handler: forward(g, commands.RevokeToken, readPathID("nonce")),
		},
		{
			Pattern: "POST /v1/redemptions", Name: "redeem", Summary: "Use a token on the rail direct, as its merchant. Needs rail:redeem. A refusal is a 200 too.",
			Body: api.RedemptionRequest{}, Handler: forward(g, commands.Redeem, router.ReadJSON[api.RedemptionRequest]),
		},
		{
			Pattern: "POST /v1/spend-tokens/{nonce}/card", Name: "getCard", Summary: "Get a token's virtual card, with the token's key.",
			Handler: forward(g, commands.GetCard, readPathID("nonce")),
		},
		{
			Pattern: "POST /stripe/webhook", Name: "stripeEvent", Summary: "Take an event of Stripe Issuing, signed by Stripe.",
			Public: true, Handler: router.Handler{Media: router.MediaJSON, Serve: g.stripeEvent},
		},
		{
			Pattern: "POST /v1/spend-tokens/{nonce}/transfer", Name: "transfer", Summary: "Make a credit transfer of a token, with the token's key.",
			Body: api.TransferRequest{}, Handler: forward(g, commands.Transfer, readOnToken[api.TransferRequest]),
		},
		{
			Pattern: "POST /v1/spend-tokens/{nonce}/x402", Name: "payX402", Summary: "Have a 402 challenge paid with a token, with the token's key.",
			Body: api.X402Request{}, Handler: forward(g, commands.PayX402, readOnToken[api.X402Request]),
		},
		{
			Pattern: "GET /v1/transfers", Name: "listTransfers", Summary: "List credit transfers, oldest first." + overseers,
			Query: ofTasks, Handler: forward(g, commands.ListTransfers, readTaskPage),
		},
		{
			Pattern: "DELETE /v1/transfers/{nonce}", Name: "cancelTransfer", Summary: "Cancel a transfer that is in no file. Needs admin:reconcile.",
			Handler: forward(g, commands.CancelTransfer, readPathID("nonce")),
		},
		{
			Pattern: "POST /v1/transfer-files", Name: "exportTransfers", Summary: "Collect the pending transfers into a pain.001 file. Needs admin:reconcile.",
			Query: []string{"tenant"}, Body: api.TransferFileRequest{}, Handler: forward(g, commands.ExportTransfers, readTransferExport),
		},
		{
			Pattern: "POST /v1/settlements", Name: "reconcile", Summary: "Match records of money that has moved. Needs admin:reconcile.",
			Query: []string{"tenant"}, Body: api.Settlements{}, Handler: forward(g, commands.Reconcile, readSettlements),
		},
		{
			Pattern: "POST /v1/settlements/import", Name: "importSettlements",
			Summary: "Match a camt.053, camt.054 or CSV file, or a ZIP of them, as the body. Accept application/jsonl for progress. Needs admin:reconcile.",
			Query:   []string{"rail", "tenant", "decimal", "dates"}, Handler: router.Handler{Reply: api.Reconciled{}, Serve: g.importSettlements},
		},
		{
			Pattern: "GET /v1/exceptions", Name: "listExceptions", Summary: "List exceptions, oldest first." + overseers,
			Query: ofTasks, Handler: forward(g, commands.ListExceptions, readTaskPage),
		},
		{
			Pattern: "POST /v1/exceptions/{id}/resolve", Name: "resolveException", Summary: "End an exception, with a note. Needs admin:reconcile.",
			Body: api.Resolution{}, Handler: forward(g, commands.ResolveException, readResolution),
		},
	}
}

func readTask(x *router.Exchange) (api.TaskRequest, error) {
	request, err := router.ReadJSON[api.TaskRequest](x)
	err = cmp.Or(err, takeTenant(x, &request.Tenant))
	return request, err
}

func readTaskPage(x *router.Exchange) (commands.TaskPage, error) {
	page, err := readPage(x)
	taskID, status := cmp.Or(x.PathValue("task_id"), x.Query.Get("task_id")), x.Query.Get("status")
	return commands.TaskPage{Page: page, TaskID: taskID, Status: status}, cmp.Or(err, ident.Check("task_id", taskID), ident.Check("status", status))
}

func readOnToken[Request any](x *router.Exchange) (commands.OnToken[Request], error) {
	nonce, nonceErr := readPathID("nonce")(x)
	request, err := router.ReadJSON[Request](x)
	return commands.OnToken[Request]{Nonce: nonce, Request: request}, cmp.Or(nonceErr, err)
}

func readTransferExport(x *router.Exchange) (export commands.TransferExport, err error) {
	export.TransferFileRequest, err = router.ReadJSON[api.TransferFileRequest](x)
	err = cmp.Or(err, takeTenant(x, &export.Tenant))
	return export, err
}

func readResolution(x *router.Exchange) (commands.ExceptionResolution, error) {
	id, idErr := readPathID("id")(x)
	resolution, err := router.ReadJSON[api.Resolution](x)
	return commands.ExceptionResolution{Resolution: resolution, ExceptionID: id}, cmp.Or(idErr, err)
}

func (g *gateway) requestToken(x *router.Exchange) error {
	request, err := router.ReadJSON[api.SpendRequest](x)
	if err != nil {
		return err
	}
	decision, err := call(g, x, commands.Spend, commands.TracedSpend{SpendRequest: request, TraceID: edge.TraceID(x.Header.Get("Traceparent"))})
	if err != nil {
		return err
	}
	return g.writeDecision(x, decision)
}

// writeDecision has the issuer add its token to the allow of a purchase.
func (g *gateway) writeDecision(x *router.Exchange, decision api.Decision) (err error) {
	if decision.Nonce != "" {
		if decision, err = call(g, x, commands.HandToken, decision); err != nil {
			return err
		}
	}
	return x.RespondJSON(decision)
}

// stripeEvent passes the body on as it came, since that is what Stripe has signed.
func (g *gateway) stripeEvent(x *router.Exchange) error {
	body, err := x.ReadBody(edge.MaxBodyBytes, signedMemory)
	if err != nil {
		return err
	}
	reply, err := call(g, x, commands.StripeEvent, commands.SignedBody{Signature: strings.ToValidUTF8(x.Header.Get("Stripe-Signature"), "?"), Body: body})
	if err != nil {
		return err
	}
	x.Writer.Header().Set("Stripe-Version", reply.Version)
	return x.RespondJSON(struct {
		Approved *bool `json:"approved,omitzero"`
	}{reply.Approved})
}
