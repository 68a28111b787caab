package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"

	"github.com/remit-gateway/remit/api"
)

// RequestToken asks for a spend token. A denial is a Decision, not an error. It retries as Ask does.
func (c *Client) RequestToken(ctx context.Context, spend api.SpendRequest) (*api.Decision, error) {
	return post[api.Decision](ctx, c, "/v1/spend-tokens", spend)
}

// Spend asks for a spend token, and waits while a person decides. The error is a *Denied unless the decision has a token.
func (c *Client) Spend(ctx context.Context, spend api.SpendRequest) (*api.Decision, error) {
	decision, err := c.RequestToken(ctx, spend)
	if err == nil && decision.Decision == api.Pending {
		decision, _, err = c.waitAndAnswer(ctx, api.Intent{IntentID: spend.IntentID, RunID: spend.RunID, Operation: api.OperationSpend}, spend.TaskID)
	}
	if err == nil && decision.Token == "" {
		return nil, &Denied{decision}
	}
	return decision, err
}

func post[Reply any](ctx context.Context, c *Client, path string, body any) (*Reply, error) {
	reply, _, err := fetchPatiently[Reply](ctx, c, request{method: http.MethodPost, path: path, body: body})
	return reply, err
}

func tokenPath(nonce string) string { return "/v1/spend-tokens/" + url.PathEscape(nonce) }

// Redeem uses a token on the rail direct, as its merchant. A refusal is a Redemption, not an error. It retries as Ask does.
func (c *Client) Redeem(ctx context.Context, use api.RedemptionRequest) (*api.Redemption, error) {
	return post[api.Redemption](ctx, c, "/v1/redemptions", use)
}

// Card gets a token's virtual card, which is the same every time. It retries as Ask does.
func (c *Client) Card(ctx context.Context, nonce string) (*api.Card, error) {
	return post[api.Card](ctx, c, tokenPath(nonce)+"/card", nil)
}

// Transfer makes a credit transfer of a token. It retries as Ask does.
func (c *Client) Transfer(ctx context.Context, nonce string, transfer api.TransferRequest) (*api.Redemption, error) {
	return post[api.Redemption](ctx, c, tokenPath(nonce)+"/transfer", transfer)
}

// PayX402 has a token pay the challenge in a PAYMENT-REQUIRED header. It retries as Ask does.
func (c *Client) PayX402(ctx context.Context, nonce, paymentRequired string) (*api.X402Payment, error) {
	return post[api.X402Payment](ctx, c, tokenPath(nonce)+"/x402", api.X402Request{PaymentRequired: json.RawMessage(strconv.Quote(paymentRequired))})
}

// Token returns what has become of a token.
func (c *Client) Token(ctx context.Context, nonce string) (*api.Payment, error) {
	return fetch[api.Payment](ctx, c, Page{}.get(tokenPath(nonce)))
}

// RevokeToken refuses all later uses of a token.
func (c *Client) RevokeToken(ctx context.Context, nonce string) (*api.Payment, error) {
	return fetch[api.Payment](ctx, c, request{method: http.MethodDelete, path: tokenPath(nonce)})
}

// Filter narrows a list of tokens, transfers or exceptions by each field that is set.
type Filter struct{ TaskID, Status string }

func (f Filter) get(path string, page Page) request {
	return page.get(path, "task_id", f.TaskID, "status", f.Status)
}

// Tokens lists what has become of tokens, oldest first.
func (c *Client) Tokens(ctx context.Context, filter Filter, page Page) (*api.List[api.Payment], error) {
	return fetch[api.List[api.Payment]](ctx, c, filter.get("/v1/spend-tokens", page))
}

// OpenTask gives some agents a budget. The same request again is a retry.
func (c *Client) OpenTask(ctx context.Context, task api.TaskRequest) (*api.Task, error) {
	return fetch[api.Task](ctx, c, request{method: http.MethodPost, path: "/v1/tasks", body: task})
}

// Task returns a task's balance. The tenant may be "" unless several that the key sees have a task with this id.
func (c *Client) Task(ctx context.Context, tenant, taskID string) (*api.Task, error) {
	return fetch[api.Task](ctx, c, Page{Tenant: tenant}.get("/v1/tasks/"+url.PathEscape(taskID)))
}

// CloseTask ends a task's spending, and revokes its tokens that are still good.
func (c *Client) CloseTask(ctx context.Context, tenant, taskID string) (*api.Task, error) {
	r := Page{Tenant: tenant}.get("/v1/tasks/" + url.PathEscape(taskID))
	r.method = http.MethodDelete
	return fetch[api.Task](ctx, c, r)
}

// Tasks lists the tasks with a status or, for "", with any, oldest first.
func (c *Client) Tasks(ctx context.Context, status api.TaskStatus, page Page) (*api.List[api.Task], error) {
	return fetch[api.List[api.Task]](ctx, c, page.get("/v1/tasks", "status", string(status)))
}
