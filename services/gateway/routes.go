package gateway

import (
	"net/http"
	"slices"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/schemas"
)

// Route is one operation of the HTTP API. The OpenAPI description is generated from these.
type Route struct {
	// Pattern is the method and the path.
	Pattern string
	Name    string
	Summary string
	// Public routes need no key.
	Public bool
	// Protocol is set on a route that speaks a model provider's, with its keys, queries and errors.
	Protocol policy.ModelAPI
	// Query lists the parameters that are taken. Any other is refused, so that a misspelt dry_run applies nothing.
	Query []string
	// Body is a value of the request's type, if it has one.
	Body any
	// Status is that of success, if it is not 200.
	Status int
	// aliases are other patterns that it is served under. The OpenAPI description leaves them out.
	aliases []string
	// inFlight replaces MaxInFlight.
	inFlight int
	// answerMemory is claimed ahead for an answer that can be large. maxRows replaces api.MaxPageSize as the highest limit.
	answerMemory, maxRows int
	// fail, if set, answers in place of a problem.
	fail func(http.ResponseWriter, *api.Problem)
	Action
}

// Action is what a route does.
type Action struct {
	// Reply is a value of the answer's type if that is JSON, and otherwise Media is its media type.
	Reply any
	Media string
	serve func(*gateway, *exchange) error
}

var paged = []string{"limit", "cursor", "tenant"}

// Routes lists the HTTP API.
func Routes() []Route {
	return append([]Route{
		{
			Pattern: "POST /v1/intents", Name: "ask", Summary: "Ask whether a call may be made. A denial is a 200 too.",
			Body: api.Intent{}, Action: forward(commands.Decide, readIntent),
		},
		{
			Pattern: "GET /v1/intents/{intent_id}", Name: "getDecision", Summary: "Get an intent's answer again, or with task_id a purchase's, and wait while it is pending.",
			Query: []string{"wait", "task_id"}, inFlight: MaxWaiting, Action: Action{Reply: api.Decision{}, serve: (*gateway).getDecision},
		},
		{
			Pattern: "POST /v1/intents/{intent_id}/complete", Name: "complete", Summary: "Report how an allowed call ended.",
			Body: api.Completion{}, Action: forward(commands.Complete, readCompletion),
		},
		{
			Pattern: "POST /v1/intents/{intent_id}/answer", Name: "answer", Summary: "Answer an approver's question.",
			Body: api.Answer{}, Action: forward(commands.Answer, readAnswer),
		},
		{
			Pattern: "GET /v1/approvals", Name: "listApprovals",
			Summary: "List approvals, oldest first: an approver's own with approval:decide, and all with admin:audit or approval:emergency.",
			Query:   append([]string{"status"}, paged...), Action: forward(commands.ListApprovals, readApprovalFilter),
		},
		{
			Pattern: "GET /v1/approvals/{id}", Name: "getApproval", Summary: "Get an approval that the list would show.",
			Action: forward(commands.GetApproval, readPathID("id")),
		},
		{
			Pattern: "GET /v1/approvals/{id}/arguments", Name: "getApprovalArguments",
			Summary:      "Get a pending call's arguments in full. For its approvers; the read is recorded.",
			answerMemory: answerCopies * MaxBodyBytes, Action: forward(commands.GetApprovalArguments, readPathID("id")),
		},
		{
			Pattern: "POST /v1/approvals/{id}/decision", Name: "decideApproval",
			Summary: "Approve, edit, deny or ask, with approval:decide; or bypass, with approval:emergency.",
			Body:    api.ApprovalDecision{}, Action: forward(commands.DecideApproval, readApprovalDecision),
		},
		{
			Pattern: "POST /slack/interactions", Name: "slackInteraction", Summary: "Take a click or a form, signed by Slack.",
			Public: true, Action: Action{Media: mediaJSON, serve: (*gateway).slackInteraction},
		},
		{
			Pattern: "GET /v1/payloads/{call_id}", Name: "getPayload",
			Summary:      "Get what is kept of a call's arguments. Needs admin:audit or admin:payloads, by its tool's logging; the read is recorded.",
			answerMemory: largeAnswerMemory, Action: forward(commands.GetPayload, readPathID("call_id")),
		},
		{
			Pattern: "POST /v1/erasures", Name: "erase", Summary: "Destroy the payloads of a run, a user or a tenant. Needs admin:payloads.",
			Body: api.Erasure{}, Action: forward(commands.Erase, readBody[api.Erasure]),
		},
		{
			Pattern: "GET /v1/budgets", Name: "listBudgets", Summary: "Show what is held and spent, in a run or across runs.",
			Query: append([]string{"run_id"}, paged...), Action: forward(commands.ListBudgets, readRunPage),
		},
		{
			Pattern: "GET /v1/runs", Name: "listRuns", Summary: "List runs, newest first. Needs admin:audit.",
			Query: append([]string{"active"}, paged...), Action: forward(commands.ListRuns, readRunFilter),
		},
		{
			Pattern: "GET /v1/runs/{run_id}", Name: "getRun", Summary: "Get a run's trail and cost. Needs admin:audit, or a key that took part.",
			Query: paged, Action: forward(commands.GetTrail, readRunPage),
		},
		{
			Pattern: "PUT /v1/policy", Name: "applyPolicy", Summary: "Apply a policy, as YAML or JSON. Honours If-Match. Needs admin:policy and no tenant.",
			Query: []string{"dry_run"}, Body: policy.Document{}, Action: Action{Reply: api.Applied{}, serve: (*gateway).applyPolicy},
		},
		{
			Pattern: "GET /v1/policy", Name: "getPolicy", Summary: "Get the policy, now or at a registry version. Needs admin:policy and no tenant.",
			Query: []string{"version"}, answerMemory: largeAnswerMemory, Action: Action{Reply: api.Policy{}, serve: (*gateway).getPolicy},
		},
		{
			Pattern: "POST /v1/keys", Name: "createKey", Summary: "Create a key. Needs admin:keys.",
			Body: api.KeyRequest{}, Status: http.StatusCreated, Action: forward(commands.CreateKey, readBody[api.KeyRequest]),
		},
		{
			Pattern: "GET /v1/keys", Name: "listKeys", Summary: "List keys, oldest first. Needs admin:keys.",
			Query: paged, Action: forward(commands.ListKeys, readPage),
		},
		{
			Pattern: "DELETE /v1/keys/{key_id}", Name: "revokeKey", Summary: "Revoke a key, with the keys that came from it, their unspent tokens and their open votes. Needs admin:keys.",
			Query: []string{"keep_children", "dry_run"}, Action: Action{Reply: api.Revocation{}, serve: (*gateway).revokeKey},
		},
		{
			Pattern: "POST /v1/keys/{key_id}/confirm", Name: "confirmKey", Summary: "Let a key work again that a recovery has suspended. Needs admin:keys.",
			Action: forward(commands.ConfirmKey, readPathID("key_id")),
		},
		{
			Pattern: "POST /v1/freezes", Name: "freeze", Summary: "Stop the calls that match. Needs admin:freeze.",
			Query: []string{"tenant"}, Body: api.FreezeRequest{}, Status: http.StatusCreated, Action: forward(commands.Freeze, readFreeze),
		},
		{
			Pattern: "GET /v1/freezes", Name: "listFreezes", Summary: "List the freezes in force. Needs admin:freeze.",
			Query: paged, Action: forward(commands.ListFreezes, readPage),
		},
		{
			Pattern: "DELETE /v1/freezes/{id}", Name: "unfreeze", Summary: "Lift a freeze. Needs admin:freeze.",
			Action: forward(commands.Unfreeze, readPathID("id")),
		},
		{
			Pattern: "POST /v1/signing-keys", Name: "rotateSigningKey", Summary: "Sign permits and spend tokens with a new key. Needs admin:keys and no tenant.",
			Status: http.StatusCreated, Action: forward(commands.RotateSigningKey, readNothing),
		},
		{
			Pattern: "DELETE /v1/signing-keys/{id}", Name: "retireSigningKey", Summary: "Take a signing key out of the JWKS. Needs admin:keys and no tenant.",
			Action: forward(commands.RetireSigningKey, readPathID("id")),
		},
		{
			Pattern: "POST /v1/query", Name: "query", Summary: "Run read-only SQL in ClickHouse. Needs admin:audit and no tenant.",
			Body: api.Query{}, Action: Action{Media: "application/octet-stream", serve: (*gateway).query},
		},
		{
			Pattern: "GET /v1/log", Name: "exportLog", Summary: "Export the log, ending with a signed checkpoint. Needs admin:audit and no tenant.",
			Action: Action{Media: "application/jsonl", serve: (*gateway).exportLog},
		},
		{
			Pattern: "GET /.well-known/jwks.json", Name: "getJWKS", Summary: "Get the keys that permits and spend tokens are signed with.",
			Public: true, Action: forward(commands.GetJWKS, readNothing),
		},
		{
			Pattern: "GET /.well-known/remit-log-key", Name: "getLogKey", Summary: "Get the key that checkpoints are signed with.",
			Public: true, Action: forward(commands.GetLogKey, readNothing),
		},
		{Pattern: "GET /openapi.json", Name: "getOpenAPI", Summary: "Get this description.", Public: true, Action: constant(mediaJSON, schemas.OpenAPI)},
		{
			Pattern: "GET /v1/status", Name: "getStatus", Summary: "Say who is active, how far each has read, and what has failed. Needs admin:audit and no tenant.",
			Action: Action{Reply: api.Status{}, serve: (*gateway).status},
		},
		{Pattern: "GET /healthz", Name: "health", Summary: "200 while the process runs.", Public: true, Action: constant(mediaText, []byte("ok\n"))},
		{
			Pattern: "GET /readyz", Name: "ready", Summary: "200 once decisions can be made.",
			Public: true, Action: Action{Media: mediaText, serve: (*gateway).ready},
		},
	}, slices.Concat(modelRoutes(), toolRoutes(), hookRoutes(), spendingRoutes(), costRoutes(), analyticsRoutes())...)
}
