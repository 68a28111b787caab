package durability_test

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// observe makes calls that only observing lets through, and lets the entry end.
func (s *scenario) observe() {
	agent := s.CreateKey(api.Grant{Tenant: "acme", User: "observed", Scopes: []string{"tool:note"}})
	s.CLI("observe", "--tenant", "acme", "--for", "1h")
	for _, intent := range []api.Intent{
		testkit.Intent("observed-unlisted", "observed", "nonesuch"),
		testkit.Intent("observed-approval", "observed", "brief"),
		{IntentID: "observed-model", RunID: "observed", Operation: api.OperationChat, Model: "claude-haiku-4-5", InputTokens: new(int64(100))},
	} {
		s.expectVerdict(agent, intent, "allow")
		completion := api.Completion{Outcome: api.OutcomeSuccess, CostUSD: new(api.Dollar / 100)}
		testbed.Must(s.As(agent).Complete(s.T.Context(), intent.IntentID, completion))
	}
	s.CLI("observe", "--tenant", "acme", "--for", "4s")
	s.awaitEvents("observe.ending", "observe.ended")
}
