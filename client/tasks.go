package client

import (
	"context"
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
