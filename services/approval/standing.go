package approval

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

var errNoApproval = api.CodeNotFound.Problemf(
	"this key can see no approval with this id; one that ended more than a day ago is in the view approvals")

// find returns the approval that a move is on, and who makes it. A key needs its scope; in Slack, the policy's list is all.
func (s *state) find(m *move, now time.Time) (*approval, events.Person, error) {
	a, by := s.byID[m.approvalID], m.by
	if by.SlackUserID != "" {
		by.User = s.Policy.SlackUser(by.SlackUserID)
	} else {
		needed := scope.ApprovalDecide
		if m.attempt == attemptBypass {
			needed = scope.ApprovalEmergency
		}
		key, err := s.Authorize(by.KeyID, catalog.Need{Scope: needed}, now)
		if err != nil {
			return nil, by, err
		}
		if by.User = key.User; a != nil && !key.Sees(a.Tenant) {
			a = nil
		}
	}
	if a == nil || !a.isShown() {
		return nil, by, errNoApproval
	}
	return a, by, nil
}

// requester returns the user whom an approval's call is for, or "" if only the agent says who that is.
// It goes by the registry as it is now, so that taking assert:user from a role binds at once.
func (s *state) requester(a *approval) string {
	if call := &a.request.Call; !call.Asserted.User && !s.Asserted(s.Key(a.KeyID), call).User {
		return call.User
	}
	return ""
}

// objection says why someone has no say, or "". It goes into the log, and is made from the policy and identifiers alone.
//
// A user whom only the agent has named gains no say by that. If they have one, they can still deny and ask. Otherwise an agent could
// choose who may not stop it.
func (s *state) objection(a *approval, by events.Person, attempt string) string {
	approvers, requester := s.approvers(a), a.request.Call.User
	agrees := attempt == attemptApprove || attempt == attemptEdit || attempt == attemptBypass
	switch {
	case by.KeyID == a.KeyID:
		return "The key that made the call has no say on it."
	case by.User == "" && by.SlackUserID != "":
		return "Your Slack account, " + by.SlackUserID + ", is not listed under approvers in Remit's policy."
	case by.User == "":
		return "This key names no user, and only a person can have a say. Use a key that was created with --user."
	case approvers == nil:
		return "The approval policy " + a.request.Policy + " is no longer in the policy."
	case by.User == requester && !approvers.AsksRequester() && (agrees || s.Key(a.KeyID).User == requester):
		return "This call is made for " + requester + ", so someone else must decide on it."
	case attempt == attemptBypass && (approvers.EmergencyBypass == nil || !*approvers.EmergencyBypass):
		return "The approval policy " + approvers.Name + " has no emergency_bypass."
	case attempt == attemptBypass || approvers.Lists(by.User, s.requester(a)):
		return ""
	case approvers.Lists(by.User, requester):
		return "Only the agent says that this call is for " + requester + ". A requester counts if the agent's key states them, or has the scope " + scope.AssertUser + "."
	default:
		return by.User + " is not among the approvers of the approval policy " + approvers.Name + "."
	}
}

// supporters returns those who have approved the arguments as they stand, and who still have a say.
func (s *state) supporters(a *approval) (people []events.Actor) {
	for _, v := range a.votes {
		if v.verdict == api.VoteApprove && !s.IsVoided(v.By.KeyID) && s.objection(a, v.By, attemptApprove) == "" {
			people = append(people, v.By.Actor)
		}
	}
	return people
}

// viewer is a key that may look at approvals.
type viewer struct {
	*catalog.Key
	// oversees is false for a mere approver, who sees those that concern them.
	oversees bool
}

func (s *state) viewer(keyID string, now time.Time) (viewer, error) {
	key, err := s.Usable(keyID, now)
	if err != nil {
		return viewer{}, err
	}
	for _, overseeing := range []string{scope.AdminAudit, scope.ApprovalEmergency} {
		if _, err := s.Authorize(keyID, catalog.Need{Scope: overseeing}, now); err == nil {
			return viewer{key, true}, nil
		}
	}
	_, err = s.Authorize(keyID, catalog.Need{Scope: scope.ApprovalDecide}, now)
	return viewer{Key: key}, err
}

func (s *state) shows(a *approval, v viewer) bool {
	approvers, requester := s.approvers(a), s.requester(a)
	concerned := (v.User != "" && v.User == requester) || (approvers != nil && approvers.Lists(v.User, requester))
	return a.isShown() && v.Sees(a.Tenant) && (v.oversees || concerned)
}
