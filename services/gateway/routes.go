package gateway

import (
	"net/http"
	"slices"

	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/modelproxy"
	"github.com/remit-gateway/remit/services/gateway/internal/router"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/schemas"
)

// Route is one operation of the HTTP API.
type Route = router.Route

var paged = []string{"limit", "cursor", "tenant"}

// Routes lists the HTTP API.
func Routes() []router.Route { return (&gateway{models: new(modelproxy.Proxy)}).routes() }

func (g *gateway) routes() []router.Route {
	return append([]router.Route{
		{
			Pattern: "POST /v1/intents", Name: "ask", Summary: "Ask whether a call may be made. A denial is a 200 too.",
			Body: api.Intent{}, Handler: forward(g, commands.Decide, readIntent),
		},
		{
			Pattern: "GET /v1/intents/{intent_id}", Name: "getDecision", Summary: "Get an intent's answer again, or with task_id a purchase's, and wait while it is pending.",
			Query: []string{"wait", "task_id"}, MaxInFlight: edge.MaxWaiting, Handler: router.Handler{Reply: api.Decision{}, Serve: g.getDecision},
		},
		{
			Pattern: "POST /v1/intents/{intent_id}/complete", Name: "complete", Summary: "Report how an allowed call ended.",
			Body: api.Completion{}, Handler: forward(g, commands.Complete, readCompletion),
		},
		{
			Pattern: "POST /v1/intents/{intent_id}/answer", Name: "answer", Summary: "Answer an approver's question.",
			Body: api.Answer{}, Handler: forward(g, commands.Answer, readAnswer),
		},
		{
			Pattern: "GET /v1/approvals", Name: "listApprovals",
			Summary: "List approvals, oldest first: an approver's own with approval:decide, and all with admin:audit or approval:emergency.",
			Query:   append([]string{"status"}, paged...), Handler: forward(g, commands.ListApprovals, readApprovalFilter),
		},
		{
			Pattern: "GET /v1/approvals/{id}", Name: "getApproval", Summary: "Get an approval that the list would show.",
			Handler: forward(g, commands.GetApproval, readPathID("id")),
		},
		{
			Pattern: "GET /v1/approvals/{id}/arguments", Name: "getApprovalArguments",
			Summary:        "Get a pending call's arguments in full. For its approvers; the read is recorded.",
			ResponseMemory: router.ResponseCopies * edge.MaxBodyBytes, Handler: forward(g, commands.GetApprovalArguments, readPathID("id")),
		},
		{
			Pattern: "POST /v1/approvals/{id}/decision", Name: "decideApproval",
			Summary: "Approve, edit, deny or ask, with approval:decide; or bypass, with approval:emergency.",
			Body:    api.ApprovalDecision{}, Handler: forward(g, commands.DecideApproval, readApprovalDecision),
		},
		{
			Pattern: "POST /slack/interactions", Name: "slackInteraction", Summary: "Take a click or a form, signed by Slack.",
			Public: true, Handler: router.Handler{Media: router.MediaJSON, Serve: g.slackInteraction},
		},
		{
			Pattern: "GET /v1/payloads/{call_id}", Name: "getPayload",
			Summary:        "Get what is kept of a call's arguments. Needs admin:audit or admin:payloads, by its tool's logging; the read is recorded.",
			ResponseMemory: router.MaxResponseMemory, Handler: forward(g, commands.GetPayload, readPathID("call_id")),
		},
		{
			Pattern: "POST /v1/erasures", Name: "erase", Summary: "Destroy the payloads of a run, a user or a tenant. Needs admin:payloads.",
			Body: api.Erasure{}, Handler: forward(g, commands.Erase, router.ReadJSON[api.Erasure]),
		},
		{
			Pattern: "GET /v1/budgets", Name: "listBudgets", Summary: "Show what is held and spent, in a run or across runs.",
			Query: append([]string{"run_id"}, paged...), Handler: forward(g, commands.ListBudgets, readRunPage),
		},
		{
			Pattern: "GET /v1/runs", Name: "listRuns", Summary: "List runs, newest first. Needs admin:audit.",
			Query: append([]string{"active"}, paged...), Handler: forward(g, commands.ListRuns, readRunFilter),
		},
		{
			Pattern: "GET /v1/runs/{run_id}", Name: "getRun", Summary: "Get a run's trail and cost. Needs admin:audit, or a key that took part.",
			Query: paged, Handler: forward(g, commands.GetTrail, readRunPage),
		},
		{
			Pattern: "PUT /v1/policy", Name: "applyPolicy", Summary: "Apply a policy, as YAML or JSON. Honours If-Match. Needs admin:policy and no tenant.",
			Query: []string{"dry_run"}, Body: policy.Document{}, Handler: router.Handler{Reply: api.Applied{}, Serve: g.applyPolicy},
		},
		{
			Pattern: "GET /v1/policy", Name: "getPolicy", Summary: "Get the policy, now or at a registry version. Needs admin:policy and no tenant.",
			Query: []string{"version"}, ResponseMemory: router.MaxResponseMemory, Handler: router.Handler{Reply: api.Policy{}, Serve: g.getPolicy},
		},
		{
			Pattern: "POST /v1/keys", Name: "createKey", Summary: "Create a key. Needs admin:keys.",
			Body: api.KeyRequest{}, Status: http.StatusCreated, Handler: forward(g, commands.CreateKey, router.ReadJSON[api.KeyRequest]),
		},
		{
			Pattern: "GET /v1/keys", Name: "listKeys", Summary: "List keys, oldest first. Needs admin:keys.",
			Query: paged, Handler: forward(g, commands.ListKeys, readPage),
		},
		{
			Pattern: "DELETE /v1/keys/{key_id}", Name: "revokeKey", Summary: "Revoke a key, with the keys that came from it, their unspent tokens and their open votes. Needs admin:keys.",
			Query: []string{"keep_children", "dry_run"}, Handler: router.Handler{Reply: api.Revocation{}, Serve: g.revokeKey},
		},
		{
			Pattern: "POST /v1/keys/{key_id}/confirm", Name: "confirmKey", Summary: "Let a key work again that a recovery has suspended. Needs admin:keys.",
			Handler: forward(g, commands.ConfirmKey, readPathID("key_id")),
		},
		{
			Pattern: "POST /v1/freezes", Name: "freeze", Summary: "Stop the calls that match. Needs admin:freeze.",
			Query: []string{"tenant"}, Body: api.FreezeRequest{}, Status: http.StatusCreated, Handler: forward(g, commands.Freeze, readFreeze),
		},
		{
			Pattern: "GET /v1/freezes", Name: "listFreezes", Summary: "List the freezes in force. Needs admin:freeze.",
			Query: paged, Handler: forward(g, commands.ListFreezes, readPage),
		},
		{
			Pattern: "DELETE /v1/freezes/{id}", Name: "unfreeze", Summary: "Lift a freeze. Needs admin:freeze.",
			Handler: forward(g, commands.Unfreeze, readPathID("id")),
		},
		{
			Pattern: "POST /v1/signing-keys", Name: "rotateSigningKey", Summary: "Sign permits and spend tokens with a new key. Needs admin:keys and no tenant.",
			Status: http.StatusCreated, Handler: forward(g, commands.RotateSigningKey, readNothing),
		},
		{
			Pattern: "DELETE /v1/signing-keys/{id}", Name: "retireSigningKey", Summary: "Take a signing key out of the JWKS. Needs admin:keys and no tenant.",
			Handler: forward(g, commands.RetireSigningKey, readPathID("id")),
		},
		{
			Pattern: "POST /v1/query", Name: "query", Summary: "Run read-only SQL in ClickHouse. Needs admin:audit and no tenant.",
			Body: api.Query{}, Handler: router.Handler{Media: "application/octet-stream", Serve: g.query},
		},
		{
			Pattern: "GET /v1/log", Name: "exportLog", Summary: "Export the log, ending with a signed checkpoint. Needs admin:audit and no tenant.",
			Handler: router.Handler{Media: "application/jsonl", Serve: g.exportLog},
		},
		{
			Pattern: "GET /.well-known/jwks.json", Name: "getJWKS", Summary: "Get the keys that permits and spend tokens are signed with.",
			Public: true, Handler: forward(g, commands.GetJWKS, readNothing),
		},
		{
			Pattern: "GET /.well-known/remit-log-key", Name: "getLogKey", Summary: "Get the key that checkpoints are signed with.",
			Public: true, Handler: forward(g, commands.GetLogKey, readNothing),
		},
		{Pattern: "GET /openapi.json", Name: "getOpenAPI", Summary: "Get this description.", Public: true, Handler: router.Static(router.MediaJSON, schemas.OpenAPI)},
		{
			Pattern: "GET /v1/status", Name: "getStatus", Summary: "Say who is active, how far each has read, and what has failed. Needs admin:audit and no tenant.",
			Handler: router.Handler{Reply: api.Status{}, Serve: g.status},
		},
		{Pattern: "GET /healthz", Name: "health", Summary: "200 while the process runs.", Public: true, Handler: router.Static(router.MediaText, []byte("ok\n"))},
		{
			Pattern: "GET /readyz", Name: "ready", Summary: "200 once decisions can be made.",
			Public: true, Handler: router.Handler{Media: router.MediaText, Serve: g.ready},
		},
	}, slices.Concat(g.models.Routes(), g.toolRoutes(), g.hookRoutes(), g.spendingRoutes(), g.costRoutes(), g.analyticsRoutes())...)
}
