package durability_test

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// approveStanding grants a standing approval that covers a waiting call and a new one, and then withdraws it.
func (s *scenario) approveStanding() {
	const arguments = `{"shown":"same"}`
	asked := s.approvals.AskPending("standing-asked", "repeated", arguments)
	s.approvals.AskPending("standing-waiting", "repeated", arguments)
	vote := api.ApprovalDecision{Verdict: api.VoteApprove, Standing: &api.StandingTerms{FixedArguments: []string{"shown"}}}
	testkit.Equal(s.T, "the standing vote", s.approvals.Vote("ann", asked, vote), "granted")
	s.approvals.Ask("standing-new", "repeated", arguments)
	for _, id := range []string{"standing-asked", "standing-waiting", "standing-new"} {
		testkit.Equal(s.T, id, s.approvals.AwaitDecision(id).ApprovalID, asked.ApprovalID)
		testbed.Must(s.As(s.approvals.Agent).Complete(s.T.Context(), id, api.Completion{Outcome: api.OutcomeSuccess}))
	}
	s.CLI("approvals", "withdraw", asked.ApprovalID)
	s.awaitEvents("standing.ended")
}
