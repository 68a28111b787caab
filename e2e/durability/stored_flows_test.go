package durability_test

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// labelRuns gives a run and its key a label, and has one flow deny a call and another hold one until it is approved.
func (s *scenario) labelRuns() {
	const wipe = "  - {<<: *tool, tool_id: wipe}\n"
	s.EditPolicy(wipe, wipe+`  - {<<: *tool, tool_id: page, labels: [untrusted]}
  - {<<: *tool, tool_id: publish}
  - {<<: *tool, tool_id: mail}
`)
	s.EditPolicy("\ntools:\n", `
flows:
  - {name: never, after: [untrusted], tools: [publish], action: deny, per: [key], window: `+maxLifetime+`}
  - {name: ask, after: [untrusted], tools: [mail], action: ask_approval}
tools:
`)
	agent := s.CreateKey(api.Grant{Tenant: "acme", Scopes: []string{"tool:page", "tool:publish", "tool:mail"}})
	allow := func(intent api.Intent) {
		s.expectVerdict(agent, intent, "allow")
		testbed.Must(s.As(agent).Complete(s.T.Context(), intent.IntentID, api.Completion{Outcome: api.OutcomeSuccess}))
	}
	allow(testkit.Intent("page", "labelled", "page"))
	s.expectVerdict(agent, testkit.Intent("publish", "unlabelled", "publish"), "flow_blocked")

	mail := testkit.Intent("mail", "labelled", "mail")
	held := testbed.Must(s.As(agent).Ask(s.T.Context(), mail))
	testkit.Equal(s.T, "the vote", s.approvals.Vote("ann", s.approvals.Approval(held.ApprovalID), testkit.Approve), "granted")
	allow(mail)
}
