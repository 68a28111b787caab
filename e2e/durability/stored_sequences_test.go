package durability_test

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/testkit"
)

// meetARequirement calls a tool before and after the call that it requires.
func (s *scenario) meetARequirement() {
	for _, step := range []struct{ id, tool, want string }{
		{"too-early", "receipt", "prerequisite_missing"}, {"comes-first", "lookup", "allow"}, {"comes-second", "receipt", "allow"},
	} {
		intent := testkit.Intent(step.id, "sequence", step.tool)
		intent.Arguments = []byte(`{"shown":"order-1"}`)
		s.expectVerdict(s.approvals.Agent, intent, step.want)
		if step.want == "allow" {
			s.complete(step.id, api.Completion{Outcome: api.OutcomeSuccess})
		}
	}
}
