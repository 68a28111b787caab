package durability_test

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// delegateKey makes a call with a sub-agent's key, and ends that key.
func (s *scenario) delegateKey() {
	parent := s.As(s.CreateKey(api.Grant{Tenant: "acme", User: "delegator", Scopes: []string{"tool:note", "delegate"}}))
	request := api.DelegationRequest{Agent: "helper", MaxCostUSD: new(100 * api.Dollar), RunID: "delegated"}
	child := testbed.Must(parent.CreateDelegation(s.T.Context(), request))
	s.expectVerdict(child, testkit.Intent("delegated-call", "delegated", "note"), "allow")
	testbed.Must(s.As(child).Complete(s.T.Context(), "delegated-call", api.Completion{Outcome: api.OutcomeSuccess}))
	testbed.Must(parent.EndDelegation(s.T.Context(), child.KeyID))
}
