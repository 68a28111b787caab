package httpapi

import (
	"cmp"
	"net/http"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

// needsSpendingScope ends the summary of each list that those who oversee spending may read.
const needsSpendingScope = " Needs admin:tasks, admin:reconcile or admin:audit."

func (a *API) spendingRoutes() []router.Route {
	return []router.Route{
		{
			Pattern: "POST /v1/tasks",
			Name:    "openTask",
			Summary: "Open a task, which is a budget that certain agents may spend. Needs admin:tasks.",
			Query:   []string{"tenant"},
			Body:    api.TaskRequest{},
			Status:  http.StatusCreated,
			Handler: forward(a.Client, commands.OpenTask, readTask),
		},
		{
			Pattern: "GET /v1/tasks",
			Name:    "listTasks",
			Summary: "List tasks, oldest first." + needsSpendingScope,
			Query:   paged("status"),
			Handler: forward(a.Client, commands.ListTasks, readTaskPage),
		},
		{
			Pattern: "GET /v1/tasks/{task_id}",
			Name:    "getTask",
			Summary: "Get a task and its balance. Needs the key of a spender, or the same access as listing it.",
			Query:   []string{"tenant"},
			Handler: forward(a.Client, commands.GetTask, readTaskPage),
		},
		{
			Pattern: "DELETE /v1/tasks/{task_id}",
			Name:    "closeTask",
			Summary: "Close a task, and revoke its tokens that are still valid. Needs admin:tasks.",
			Query:   []string{"tenant"},
			Handler: forward(a.Client, commands.CloseTask, readTaskPage),
		},
		{
			Pattern: "POST /v1/tasks/{task_id}/top-ups",
			Name:    "topUpTask",
			Summary: "Add to the budget of a task or of its merchants. Needs admin:tasks, and a key that is not a spender.",
			Query:   []string{"tenant"},
			Body:    api.TopUp{},
			Handler: forward(a.Client, commands.TopUpTask, readOnTask[api.TopUp]),
		},
		{
			Pattern: "POST /v1/tasks/{task_id}/extensions",
			Name:    "extendTask",
			Summary: "Let an open task expire later, or never. Needs admin:tasks, and a key that is not a spender.",
			Query:   []string{"tenant"},
			Body:    api.TaskExtension{},
			Handler: forward(a.Client, commands.ExtendTask, readOnTask[api.TaskExtension]),
		},
		{
			Pattern: "POST /v1/spend-tokens",
			Name:    "requestToken",
			Summary: "Ask for a spend token. A denial also has status 200.",
			Body:    api.SpendRequest{},
			Handler: router.JSON(a.requestToken),
		},
		{
			Pattern: "GET /v1/spend-tokens",
			Name:    "listTokens",
			Summary: "List spend tokens with their status, oldest first." + needsSpendingScope,
			Query:   paged("status", "task_id"),
			Handler: forward(a.Client, commands.ListTokens, readTaskPage),
		},
		{
			Pattern: "GET /v1/spend-tokens/{nonce}",
			Name:    "getToken",
			Summary: "Get a spend token's status. Needs the key that holds it, or the same access as listing it.",
			Handler: forward(a.Client, commands.GetToken, readPathID("nonce")),
		},
		{
			Pattern: "DELETE /v1/spend-tokens/{nonce}",
			Name:    "revokeToken",
			Summary: "Revoke a spend token. Needs the key that holds it, or admin:tasks.",
			Handler: forward(a.Client, commands.RevokeToken, readPathID("nonce")),
		},
		{
			Pattern: "POST /v1/redemptions",
			Name:    "redeem",
			Summary: "Redeem a spend token on the direct rail, as its merchant. Needs rail:redeem. " +
				"A refusal also has status 200.",
			Body:    api.RedemptionRequest{},
			Handler: forward(a.Client, commands.Redeem, router.ReadJSON[api.RedemptionRequest]),
		},
		{
			Pattern: "POST /v1/spend-tokens/{nonce}/card",
			Name:    "getCard",
			Summary: "Get a spend token's virtual card. Needs the key that holds the token.",
			Handler: forward(a.Client, commands.GetCard, readPathID("nonce")),
		},
		{
			Pattern: "POST /stripe/webhook",
			Name:    "stripeEvent",
			Summary: "Receive a Stripe Issuing event. Needs Stripe's signature.",
			Public:  true,
			Handler: router.Handler{Media: router.MediaJSON, Serve: a.stripeEvent},
		},
		{
			Pattern: "POST /v1/spend-tokens/{nonce}/transfer",
			Name:    "transfer",
			Summary: "Pay by credit transfer with a spend token. Needs the key that holds the token.",
			Body:    api.TransferRequest{},
			Handler: forward(a.Client, commands.Transfer, readOnToken[api.TransferRequest]),
		},
		{
			Pattern: "POST /v1/x402/quote",
			Name:    "quoteX402",
			Summary: "Get the price that Remit would pay a merchant for an HTTP 402 challenge. Needs spend:request. " +
				"A challenge that Remit cannot pay also has status 200.",
			Body:    api.X402QuoteRequest{},
			Handler: forward(a.Client, commands.QuoteX402, router.ReadJSON[api.X402QuoteRequest]),
		},
		{
			Pattern: "POST /v1/spend-tokens/{nonce}/x402",
			Name:    "payX402",
			Summary: "Pay an HTTP 402 challenge with a spend token. Needs the key that holds the token.",
			Body:    api.X402Request{},
			Handler: forward(a.Client, commands.PayX402, readOnToken[api.X402Request]),
		},
		{
			Pattern: "GET /v1/transfers",
			Name:    "listTransfers",
			Summary: "List credit transfers, oldest first." + needsSpendingScope,
			Query:   paged("status", "task_id"),
			Handler: forward(a.Client, commands.ListTransfers, readTaskPage),
		},
		{
			Pattern: "DELETE /v1/transfers/{nonce}",
			Name:    "cancelTransfer",
			Summary: "Cancel a transfer that has not been exported. Needs admin:reconcile.",
			Handler: forward(a.Client, commands.CancelTransfer, readPathID("nonce")),
		},
		{
			Pattern: "POST /v1/transfer-files",
			Name:    "exportTransfers",
			Summary: "Collect the pending transfers into a pain.001 file. Needs admin:reconcile.",
			Query:   []string{"tenant"},
			Body:    api.TransferFileRequest{},
			Handler: forward(a.Client, commands.ExportTransfers, readTransferExport),
		},
	}
}

func readTask(x *router.Exchange) (api.TaskRequest, error) {
	request, err := router.ReadJSON[api.TaskRequest](x)
	if err != nil {
		return request, err
	}
	request.Tenant, err = parseTenant(x.Query, request.Tenant)
	return request, err
}

// readTaskPage reads which task and which status a request is about. Some routes have the task in their path, and
// others in their query.
func readTaskPage(x *router.Exchange) (commands.TaskPage, error) {
	page, err := readPage(x)
	request := commands.TaskPage{Page: page, TaskID: cmp.Or(x.PathValue("task_id"), x.Query.Get("task_id")), Status: x.Query.Get("status")}
	return request, cmp.Or(err, ident.Check("task_id", request.TaskID), ident.Check("status", request.Status))
}

// readOnTask reads a request to change the task whose id is in the path.
func readOnTask[Request any](x *router.Exchange) (commands.OnTask[Request], error) {
	task, taskErr := readTaskPage(x)
	request, err := router.ReadJSON[Request](x)
	return commands.OnTask[Request]{Task: task, Request: request}, cmp.Or(taskErr, err)
}

// readOnToken reads a request to use the spend token whose nonce is in the path.
func readOnToken[Request any](x *router.Exchange) (commands.OnToken[Request], error) {
	nonce, nonceErr := pathID(x, "nonce")
	request, err := router.ReadJSON[Request](x)
	return commands.OnToken[Request]{Nonce: nonce, Request: request}, cmp.Or(nonceErr, err)
}

func readTransferExport(x *router.Exchange) (export commands.TransferExport, err error) {
	export.TransferFileRequest, err = router.ReadJSON[api.TransferFileRequest](x)
	if err != nil {
		return export, err
	}
	export.Tenant, err = parseTenant(x.Query, export.Tenant)
	return export, err
}

func (a *API) requestToken(x *router.Exchange) (api.Decision, error) {
	request, err := router.ReadJSON[api.SpendRequest](x)
	if err != nil {
		return api.Decision{}, err
	}
	traced := commands.TracedSpend{SpendRequest: request, TraceID: edge.TraceID(x.Header.Get("Traceparent"))}
	decision, err := edge.Send(x.Context(), a.Client, x.KeyID, commands.Spend, traced)
	if err != nil {
		return api.Decision{}, err
	}
	return a.withSpendToken(x, decision)
}

// withSpendToken has the issuer add the token to a decision that allows a purchase. Only such a decision has a nonce,
// and any other is returned as it is.
func (a *API) withSpendToken(x *router.Exchange, decision api.Decision) (api.Decision, error) {
	if decision.Nonce == "" {
		return decision, nil
	}
	return edge.Send(x.Context(), a.Client, x.KeyID, commands.HandToken, decision)
}

// stripeEvent passes a webhook to the issuer, which checks Stripe's signature. If the event asks to authorize a charge,
// the response approves or declines it.
func (a *API) stripeEvent(x *router.Exchange) error {
	body, err := readSignedBody(x)
	if err != nil {
		return err
	}
	signed := commands.SignedBody{Signature: validUTF8(x.Header.Get("Stripe-Signature")), Body: body}
	reply, err := edge.Send(x.Context(), a.Client, x.KeyID, commands.StripeEvent, signed)
	if err != nil {
		return err
	}
	x.Writer.Header().Set("Stripe-Version", reply.Version)
	return x.RespondJSON(struct {
		Approved *bool `json:"approved,omitzero"`
	}{reply.Approved})
}
