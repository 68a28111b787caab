package authorization

import (
	"slices"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// isReleased reports whether the approval was withdrawn because a standing approval covers its call. The call is then
// judged again, and not denied. The approval may be nil.
func (a *approval) isReleased() bool { return a != nil && a.end != nil && a.end.CoveredBy != "" }

// observeStandingEnd folds the end of a standing approval. Unless it has simply run out, the forwarded calls that it
// covered and that have not been sent yet can no longer be sent.
func (s *state) observeStandingEnd(approvalID string, status api.StandingStatus) {
	if status == api.StandingUsedUp || status == api.StandingExpired {
		return
	}
	for _, i := range s.intents.unpacked {
		if i.standing != nil && i.standing.ApprovalID == approvalID && i.claim != claimed {
			i.lostStanding = true
		}
	}
}

// hasLostStanding reports whether the standing approval that covered a call has been taken back.
func (s *state) hasLostStanding(i *intent) bool {
	return i.standing != nil && (i.lostStanding || slices.ContainsFunc(i.standing.KeyIDs, s.IsVoided))
}

// observeStanding folds an event about a standing approval.
func (s *state) observeStanding(data events.Data) {
	switch data := data.(type) {
	case *events.ApprovalStandingWithdrawn:
		s.observeStandingEnd(data.ApprovalID, api.StandingWithdrawn)
	case *events.StandingEnded:
		s.observeStandingEnd(data.ApprovalID, data.Status)
	}
}
