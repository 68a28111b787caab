// Package commands declares every command that the gateway can send to a service, with its input and reply. The gateway
// only says which key is asking. The service that owns the data decides what that key may do. Package bus carries the
// commands.
package commands

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/transport/bus"
)

// The timeouts of commands.
const (
	// Quick is for commands that need no more than a few commits.
	Quick = 5 * time.Second
	// Slow is for commands that may handle a large policy or wait for ClickHouse.
	Slow = 60 * time.Second
)

// By is a command's input, with the id of the key that sent it.
type By[Input any] struct {
	KeyID string `json:"key_id"`
	Input Input  `json:"input"`
}

// IsDirect implements bus.Direct. It is true for an intent or a completion exactly as its caller sent it, since their
// services check every string that did not come from JSON.
func (b *By[Input]) IsDirect() bool {
	switch input := any(&b.Input).(type) {
	case *TracedIntent:
		return input.Proxied == nil
	case *CompletionReport:
		return input.Measured == nil
	default:
		return false
	}
}

// None is the input or reply of a command that has none.
type None struct{}

func define[Input, Reply any](service events.Service, name string, timeout time.Duration) bus.Command[By[Input], Reply] {
	return bus.Command[By[Input], Reply]{Service: service, Name: string(service) + "." + name, Timeout: timeout}
}

// The registry's commands.
var (
	ApplyPolicy = define[PolicyChange, api.Applied](events.Registry, "apply_policy", Slow)
	GetPolicy   = define[PolicyVersion, api.Policy](events.Registry, "get_policy", Slow)
	CreateKey   = define[api.KeyRequest, api.NewKey](events.Registry, "create_key", Quick)
	ListKeys    = define[KeyFilter, api.List[api.Key]](events.Registry, "list_keys", Quick)
	ConfirmKey  = define[string, api.Key](events.Registry, "confirm_key", Quick)
	RevokeKey   = define[catalog.Revocation, api.Revocation](events.Registry, "revoke_key", Slow)
	SignOut     = define[api.SignOut, api.SignOut](events.Registry, "sign_out", Quick)
	Freeze      = define[api.FreezeRequest, api.Freeze](events.Registry, "freeze", Quick)
	ListFreezes = define[Page, api.List[api.Freeze]](events.Registry, "list_freezes", Quick)
	Unfreeze    = define[string, api.Freeze](events.Registry, "unfreeze", Quick)
)

// Authorization's commands.
var (
	Decide           = define[TracedIntent, api.Decision](events.Authorization, "decide", Quick)
	GetDecision      = define[IntentName, api.Decision](events.Authorization, "get_decision", Quick)
	GetJWKS          = define[None, api.JWKS](events.Authorization, "get_jwks", Quick)
	RotateSigningKey = define[None, api.JWKS](events.Authorization, "rotate_signing_key", Quick)
	RetireSigningKey = define[string, api.JWKS](events.Authorization, "retire_signing_key", Quick)
)

// The ledger's commands.
var (
	Complete    = define[CompletionReport, api.Receipt](events.Ledger, "complete", Quick)
	ListBudgets = define[RunPage, api.List[api.Budget]](events.Ledger, "list_budgets", Quick)
	FindStored  = define[StoredQuery, []StoredOwner](events.Ledger, "find_stored", Quick)
	StartReplay = define[ReplayRequest, api.Replay](events.Ledger, "start_replay", Slow)
	GetReplay   = define[string, api.Replay](events.Ledger, "get_replay", Quick)
)

// The approval service's commands.
var (
	ListApprovals        = define[ApprovalFilter, api.List[api.Approval]](events.Approval, "list", Slow)
	GetApproval          = define[string, api.Approval](events.Approval, "get", Quick)
	GetApprovalArguments = define[string, api.ApprovalArguments](events.Approval, "get_arguments", Quick)
	DecideApproval       = define[ApprovalDecision, api.Approval](events.Approval, "decide", Quick)
	Answer               = define[api.Answer, api.Answered](events.Approval, "answer", Quick)
	// SlackInteraction carries no key. Its reply is the body of the acknowledgement to Slack.
	SlackInteraction = define[SlackRequest, []byte](events.Approval, "slack_interaction", Quick)
)

// Audit's commands.
var (
	ListRuns      = define[RunFilter, api.List[api.Run]](events.Audit, "list_runs", Slow)
	GetTrail      = define[RunPage, api.Trail](events.Audit, "get_trail", Slow)
	Query         = define[api.Query, []byte](events.Audit, "query", Slow)
	GetPayload    = define[string, api.Payload](events.Audit, "get_payload", Slow)
	Erase         = define[api.Erasure, api.Erased](events.Audit, "erase", Slow)
	Checkpoint    = define[None, SignedCheckpoint](events.Audit, "checkpoint", Quick)
	GetReport     = define[ReportRequest, api.Report](events.Audit, "get_report", Slow)
	GetEvidence   = define[RunPage, events.Evidence](events.Audit, "get_evidence", Slow)
	GetProjection = define[None, api.Projection](events.Audit, "get_projection", Quick)
	Rebuild       = define[None, api.Projection](events.Audit, "rebuild", Slow)
	GetFailures   = define[None, api.FailedDeliveries](events.Audit, "get_failures", Quick)
	GetLogKey     = define[None, api.LogKey](events.Audit, "get_log_key", Quick)
)

// PolicyChange is a policy file as it was sent.
type PolicyChange struct {
	PolicyText
	DryRun bool `json:"dry_run"`
	// IfVersion refuses the change if another policy was applied after this registry version.
	IfVersion *uint64 `json:"if_version"`
}

// Span is a range of time. Either end may be zero, for no bound.
type Span struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
}

// ReplayRequest is a policy file as it was sent, to be tried on the calls of a span.
type ReplayRequest struct {
	PolicyText
	Span
}

// PolicyText is a policy as it was sent: several named files, or else one source without a name.
type PolicyText struct {
	Source []byte           `json:"source"`
	Files  []api.PolicyFile `json:"files,omitempty"`
}

// AsFiles returns the policy's files, however it was sent.
func (t PolicyText) AsFiles() []api.PolicyFile {
	if len(t.Files) > 0 {
		return t.Files
	}
	return []api.PolicyFile{{Content: t.Source}}
}

// ReportRequest asks for up to Limit rows of a report.
type ReportRequest struct {
	Page
	Span
	Name string `json:"name"`
}

// PolicyVersion asks for the policy that was in force at a registry version or, for nil, now.
type PolicyVersion struct {
	Version *uint64 `json:"version"`
}

// TracedIntent is an intent and the W3C trace that it is part of.
type TracedIntent struct {
	api.Intent
	TraceID string `json:"trace_id,omitempty"`
	// Proxied is set if the gateway will make the call itself.
	Proxied *judge.Proxied `json:"proxied,omitzero"`
	// Repeats lets the intent join an identical one that is waiting. The answer then has that one's id.
	Repeats events.Repeats `json:"repeats,omitzero"`
}

// IntentName identifies an intent of the calling key or, if TaskID is set, a purchase of that task.
type IntentName struct {
	IntentID string `json:"intent_id"`
	TaskID   string `json:"task_id,omitempty"`
}

// CompletionReport is a completion, sent by the agent or by the gateway.
type CompletionReport struct {
	api.Completion
	// Measured is set by the gateway for a call that it made itself. The cost is then charged as it is given.
	Measured *Measured `json:"measured,omitzero"`
}

// Measured holds the facts about a call that only the gateway may report.
type Measured struct {
	Estimated bool `json:"estimated"`
	// Uses is how often a provider ran a hosted tool, or 0 for a call that was never sent.
	Uses *int64 `json:"uses,omitzero"`
	// Upstream is set for a model call that was sent.
	Upstream *events.Upstream `json:"upstream,omitzero"`
}

// StoredQuery asks, for a tenant, who owns some of a provider's stored objects. It names each object by its digest.
type StoredQuery struct {
	Tenant  string   `json:"tenant"`
	Digests []string `json:"digests"`
}

// StoredOwner says who owns a provider's stored object. The zero value means that Remit does not know the object.
type StoredOwner struct {
	// Own is set if it is the asking tenant's, and Foreign if it is another's.
	Own     bool `json:"own,omitzero"`
	Foreign bool `json:"foreign,omitzero"`
	// The other fields are set only for the tenant's own object: the model of the call that created it, and the fields
	// of events.StoredObject.
	Lasting bool   `json:"lasting,omitzero"`
	Model   string `json:"model,omitempty"`
	Tokens  int64  `json:"tokens,omitzero"`
}

// ReadySubject is where authorization announces that a pending intent may now have an outcome. The message is an
// events.IntentKey. An announcement can be lost, so a waiting caller also polls.
const ReadySubject = "remit.notices.ready"

// RunPage asks for a page of what belongs to a run.
type RunPage struct {
	Page
	RunID string `json:"run_id"`
}

// RunFilter asks for a page of runs.
type RunFilter struct {
	Page
	Active bool `json:"active"`
}

// ApprovalFilter asks for a page of the approvals with a status or, for "", with any.
type ApprovalFilter struct {
	Page
	Status api.ApprovalStatus `json:"status"`
}

// ApprovalDecision is a person's decision on one approval.
type ApprovalDecision struct {
	api.ApprovalDecision
	ApprovalID string `json:"approval_id"`
}

// SlackRequest is an unverified request that claims to come from Slack.
type SlackRequest struct {
	Timestamp string `json:"timestamp"`
	Signature string `json:"signature"`
	Body      []byte `json:"body"`
}

// SignedCheckpoint is a checkpoint of the log's first Size commits.
type SignedCheckpoint = api.Checkpoint
