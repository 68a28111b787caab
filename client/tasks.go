package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"net/url"

	"github.com/remit-gateway/remit/api"
)

// OpenTask opens a task, which is a budget that certain agents may spend. Sending the same request again is a retry.
func (c *Client) OpenTask(ctx context.Context, task api.TaskRequest) (*api.Task, error) {
	return fetch[api.Task](ctx, c, request{method: http.MethodPost, path: "/v1/tasks", body: task})
}

// Task returns a task and its balance. tenant may be empty unless the key sees several tenants that have a task with
// this id.
func (c *Client) Task(ctx context.Context, tenant, taskID string) (*api.Task, error) {
	return fetch[api.Task](ctx, c, Page{Tenant: tenant}.get("/v1/tasks/"+url.PathEscape(taskID)))
}

// TopUpTask adds to the budget of a task or of its merchants. It retries as [Client.Ask] does, and the top-up counts once.
// If TopUpID is empty it makes a new one, so set it if you may repeat the call yourself. tenant is as for [Client.Task].
func (c *Client) TopUpTask(ctx context.Context, tenant, taskID string, topUp api.TopUp) (*api.Task, error) {
	topUp.TopUpID = cmp.Or(topUp.TopUpID, rand.Text())
	return c.changeTask(ctx, tenant, taskID, "/top-ups", topUp)
}

// ExtendTask lets an open task expire later, or never. It retries as [Client.Ask] does. tenant is as for [Client.Task].
func (c *Client) ExtendTask(ctx context.Context, tenant, taskID string, extension api.TaskExtension) (*api.Task, error) {
	return c.changeTask(ctx, tenant, taskID, "/extensions", extension)
}

func (c *Client) changeTask(ctx context.Context, tenant, taskID, route string, body any) (*api.Task, error) {
	r := Page{Tenant: tenant}.get("/v1/tasks/" + url.PathEscape(taskID) + route)
	r.method, r.body = http.MethodPost, body
	task, _, err := fetchWithRetry[api.Task](ctx, c, r)
	return task, err
}

// CloseTask ends a task's spending, and revokes its tokens that are still valid. tenant is as for [Client.Task].
func (c *Client) CloseTask(ctx context.Context, tenant, taskID string) (*api.Task, error) {
	r := Page{Tenant: tenant}.get("/v1/tasks/" + url.PathEscape(taskID))
	r.method = http.MethodDelete
	return fetch[api.Task](ctx, c, r)
}

// Tasks lists the tasks that have a status, oldest first. The empty status lists all of them.
func (c *Client) Tasks(ctx context.Context, status api.TaskStatus, page Page) (*api.List[api.Task], error) {
	return fetch[api.List[api.Task]](ctx, c, page.get("/v1/tasks", "status", string(status)))
}
