package durability_test

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// countByArguments makes calls under limits that add up an argument, count by its value, and count repeats.
func (s *scenario) countByArguments() {
	s.EditPolicy("  - {<<: *tool, tool_id: wipe}\n", "  - {<<: *tool, tool_id: wipe}\n  - {<<: *tool, tool_id: counted}\n")
	s.EditPolicy("  - {name: run-cost,", `  - {name: per-order, tools: [counted], per: [arguments.order], window: `+maxLifetime+`,
     sum: arguments.amount, max_sum: 20}
  - {name: stuck, tools: [counted], per: [run], max_repeats: 3}
  - {name: run-cost,`)
	agent := s.CreateKey(api.Grant{Tenant: "acme", Role: "bot"})
	for _, call := range []struct{ id, arguments, want string }{
		{"counted", `{"order":1,"amount":19.99}`, "allow"},
		{"counted-again", `{"order":"1","amount":1}`, "limit_reached"},
		{"uncounted", `{"order":2}`, "invalid_arguments"},
	} {
		intent := testkit.Intent(call.id, "counted", "counted")
		intent.Arguments = []byte(call.arguments)
		s.expectVerdict(agent, intent, call.want)
		if call.want == "allow" {
			testbed.Must(s.As(agent).Complete(s.T.Context(), call.id, api.Completion{Outcome: api.OutcomeSuccess}))
		}
	}
}
