package testkit

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/harness"
	"github.com/remit-gateway/remit/internal/testbed"
)

// ApprovalPolicy has a tool for each reason to need approval, four approvers, and approval policies with a quorum, a
// count and a short expiry.
const ApprovalPolicy = `
version: 1
tenants: [{tenant_id: acme}, {tenant_id: globex}]
roles: [{name: bot, scopes: ["tool:*", tool:note_requires_approval]}]
tools:
  - &search {tool_id: search, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0.01, rollback_owner: t, summary: s}
  - {<<: *search, tool_id: note}
  - {<<: *search, tool_id: ticket, approval_policy: counted}
  - {<<: *search, tool_id: confirm, approval_policy: own}
  - {<<: *search, tool_id: brief, approval_policy: brief}
  - <<: *search
    tool_id: email
    risk_tier: external_communication
    summary: "Send a reply to {to} about {subject}"
    visible_arguments: [to, subject]
    editable_arguments: [subject, body, copies]
    conditions: [{require: "!has(arguments.copies) || arguments.copies <= 3", message: Three copies at most.}]
  - {<<: *search, tool_id: refund, risk_tier: financial, approval_policy: large, data_classification: payment_data,
     summary: "Refund {amount}", editable_arguments: [amount]}
approvers: [{user: ann, slack_user_id: U1}, {user: bob, slack_user_id: U2}, {user: cat, slack_user_id: U3}, {user: dan, slack_user_id: U4}]
approval_policies:
  - {name: default, approvers: [ann, bob, cat]}
  - {name: large, quorum: 2, when: arguments.amount > 5000, emergency_bypass: true}
  - {name: counted, after_calls: {count: 2, per: [run]}}
  - {name: own, approvers: [requester]}
  - {name: brief, expires_after: 4s}
`

// EmailArguments are arguments for the tool email. The body is not among its visible arguments, so "canary" must never
// be shown or stored in the clear.
const EmailArguments = `{"to":"c@example.com","subject":"Printer","body":"canary"}`

// ApprovalFixture is a server with ApprovalPolicy, an agent, and approvers.
type ApprovalFixture struct {
	*Server
	Agent *api.NewKey
	// Approvers has each approver's key by user name.
	Approvers map[string]*api.NewKey
}

// StartApprovals starts the fixture with keys for ann, bob, cat and dan.
func StartApprovals(t *testing.T, env ...string) *ApprovalFixture {
	f := &ApprovalFixture{Server: Start(t, "", env...), Approvers: map[string]*api.NewKey{}}
	f.Apply(ApprovalPolicy)
	f.Agent = f.NewBot()
	for _, user := range []string{"ann", "bob", "cat", "dan"} {
		f.Approvers[user] = f.CreateKey(api.Grant{Tenant: "acme", User: user, Scopes: []string{"approval:decide"}})
	}
	return f
}

// Ask sends the agent's intent to call a tool, in the run "run" for the user user-1.
func (f *ApprovalFixture) Ask(id any, tool, arguments string) *api.Decision {
	asked := Intent(id, "run", tool)
	asked.Arguments = []byte(arguments)
	asked.User = "user-1"
	return testbed.Must(f.As(f.Agent).Ask(f.T.Context(), asked))
}

// AskPending sends an intent that must wait for approval, and returns that approval.
func (f *ApprovalFixture) AskPending(id any, tool, arguments string) *api.Approval {
	f.T.Helper()
	decision := f.Ask(id, tool, arguments)
	if decision.Decision != api.Pending || decision.Reason != api.ReasonApprovalRequired || decision.Permit != "" {
		f.T.Fatalf("%s is not pending: %+v", tool, decision)
	}
	return f.Approval(decision.ApprovalID)
}

// Approval fetches an approval with the root key.
func (f *ApprovalFixture) Approval(id string) *api.Approval {
	return testbed.Must(f.Root().Approval(f.T.Context(), id))
}

// Vote casts a user's vote on the arguments of the approval as seen. It returns the approval's new status, or the code
// and detail of the error.
func (f *ApprovalFixture) Vote(user string, seen *api.Approval, decision api.ApprovalDecision) string {
	decision.ArgumentsSHA256 = seen.ArgumentsSHA256
	after, err := f.As(f.Approvers[user]).DecideApproval(f.T.Context(), seen.ApprovalID, decision)
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return string(problem.Code) + ": " + problem.Detail
	}
	return string(testbed.Must(after, err).Status)
}

// The two plain votes.
var (
	Approve = api.ApprovalDecision{Verdict: api.VoteApprove}
	Deny    = api.ApprovalDecision{Verdict: api.VoteDeny}
)

// ApproveWith returns a vote that approves with edited arguments.
func ApproveWith(changes string) api.ApprovalDecision {
	return api.ApprovalDecision{Verdict: api.VoteApprove, Arguments: []byte(changes)}
}

// AwaitDecision waits until one of the agent's intents is no longer pending.
func (f *ApprovalFixture) AwaitDecision(id any) *api.Decision {
	ctx, cancel := context.WithTimeout(f.T.Context(), Timeout)
	defer cancel()
	return testbed.Must(f.As(f.Agent).Wait(ctx, fmt.Sprint(id)))
}

// RunProgram runs a program in the repository's root and returns its output. The program gets the server's URL, the
// agent's key and ann's key in its environment.
func (f *ApprovalFixture) RunProgram(program string, args ...string) string {
	f.T.Helper()
	command := exec.CommandContext(f.T.Context(), program, args...)
	command.Dir = testbed.Path("")
	command.Env = harness.Environment("REMIT_URL="+f.URL, "REMIT_KEY="+f.Agent.Secret, "APPROVER_KEY="+f.Approvers["ann"].Secret,
		"PYTHONPATH=clients/python", "LANGSMITH_TRACING=false", "NO_COLOR=1")
	output, err := command.CombinedOutput()
	if err != nil {
		f.T.Fatalf("%s (scripts/test -all installs what it needs): %v\n%s", program, err, output)
	}
	return string(output)
}

// AwaitApproval waits until an approval is pending, checks that it is the only one, and returns it.
func (f *ApprovalFixture) AwaitApproval() *api.Approval {
	var pending []api.Approval
	testbed.Eventually(f.T, "an approval is pending", func() bool {
		pending = testbed.Must(f.Root().Approvals(f.T.Context(), api.ApprovalPending, client.Page{})).Items
		return len(pending) > 0
	})
	Equal(f.T, "approvals pending", len(pending), 1)
	return &pending[0]
}

// Hook sends a hook event as Claude Code does, and returns the response's body.
func (f *ApprovalFixture) Hook(event, id, tool, input string, headers ...string) string {
	response, answer := f.Send(f.Agent.Secret, "POST /hooks/claude",
		fmt.Sprintf(`{"session_id":"session","transcript_path":"/t","cwd":"/","permission_mode":"default",
		"hook_event_name":%q,"tool_use_id":%q,"tool_name":%q,"tool_input":%s,"tool_response":{},"duration_ms":12,"error":"failed"}`, event, id, tool, input), headers...)
	Equal(f.T, "the status", response.StatusCode, http.StatusOK)
	return answer
}
