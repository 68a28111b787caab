package approval

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// errNotFound is the same for an approval that does not exist and one that the key may not see.
var errNotFound = api.CodeNotFound.Problemf(
	"this key can see no approval with this id; one that ended more than a day ago is in the view approvals")

// resolve returns the approval that an action is about, and the person who acts with their user filled in.
//
// Through the API, the key needs the action's scope and must cover the approval's tenant. Through a channel there is no
// key: the policy's list of approvers is the only check, and whyForbidden makes it.
func (s *state) resolve(action *action, now time.Time) (*approval, events.Person, error) {
	a := s.byID[action.approvalID]
	by := action.by
	if binding, account := channelAccount(by); account != "" {
		by.User = binding.User(s.Policy, account)
	} else {
		key, err := s.Authorize(by.KeyID, catalog.Need{Scope: action.kind.requiredScope()}, now)
		if err != nil {
			return nil, by, err
		}
		if a == nil || !key.Sees(a.Tenant) {
			return nil, by, errNotFound
		}
		by = s.personOf(key, a)
	}
	if a == nil || !a.isVisible() {
		return nil, by, errNotFound
	}
	return a, by, nil
}

func (k actionKind) requiredScope() string {
	if k == actionBypass {
		return scope.ApprovalEmergency
	}
	return scope.ApprovalDecide
}

// verifiedRequester returns the user for whom an approval's call is made, or "" if only the agent says who that is. It
// also checks the current registry, so that removing assert:user from a role takes effect at once.
func (s *state) verifiedRequester(a *approval) string {
	call := &a.request.Call
	if call.Asserted.User || s.Asserted(a.agentKey, call).User {
		return ""
	}
	return call.User
}

// whyForbidden returns the reason why a person may not take an action on an approval, or "" if they may. The reason is
// written to the log, so it is made only from the policy and from identifiers.
//
// The user for whom a call is made may not decide on it, unless the approval policy lists "requester". But an agent
// can name any user. So being named by the agent alone gives a person no rights, and it does not stop an approver from
// denying, asking or reading. Otherwise an agent could choose who is unable to stop it.
func (s *state) whyForbidden(a *approval, by events.Person, kind actionKind) string {
	approvalPolicy := s.approvalPolicy(a)
	requester := a.request.Call.User
	consents := kind == actionApprove || kind == actionEdit || kind == actionBypass
	binding, account := channelAccount(by)
	switch {
	case by.KeyID == a.KeyID || a.request.Call.Chain.HasAncestor(by.KeyID):
		return "The key that made the call has no say on it."
	case by.User == "" && account != "":
		return "Your " + binding.Title + " account, " + account + ", is not listed under approvers in Remit's policy." +
			groupHint(approvalPolicy, by)
	case by.User == "":
		return "This key names no user, and only a person can have a say. Use a key that was created with --user."
	case approvalPolicy == nil:
		return "The approval policy " + a.request.Policy + " is no longer in the policy."
	case s.isFor(a, by) && !approvalPolicy.AsksRequester() && (consents || a.agentKey.User == requester):
		return "This call is made for " + requester + ", so someone else must decide on it."
	case kind == actionBypass && (approvalPolicy.EmergencyBypass == nil || !*approvalPolicy.EmergencyBypass):
		return "The approval policy " + approvalPolicy.Name + " has no emergency_bypass."
	case kind == actionApprove && a.otherNameOf(by) != "":
		return by.User + " has already voted on this call, as " + a.otherNameOf(by) + "."
	case kind == actionBypass || s.isApprover(a, by):
		return ""
	case approvalPolicy.Lists(by.User, requester):
		return "Only the agent says that this call is for " + requester + ". " +
			"A requester counts if the agent's key states them, or has the scope " + scope.AssertUser + "."
	default:
		return notListed(approvalPolicy, by)
	}
}

// reader is a key that may look at approvals.
type reader struct {
	*catalog.Key
	// seesAll is true for a key with admin:audit or approval:emergency, which sees every approval of its tenants. A key
	// with only approval:decide sees those in which its user is an approver or the verified requester.
	seesAll bool
}

func (s *state) authorizeReader(keyID string, now time.Time) (reader, error) {
	key, err := s.ActiveKey(keyID, now)
	if err != nil {
		return reader{}, err
	}
	for _, broadScope := range []string{scope.AdminAudit, scope.ApprovalEmergency} {
		if _, err := s.Authorize(keyID, catalog.Need{Scope: broadScope}, now); err == nil {
			return reader{Key: key, seesAll: true}, nil
		}
	}
	_, err = s.Authorize(keyID, catalog.Need{Scope: scope.ApprovalDecide}, now)
	return reader{Key: key}, err
}

func (s *state) maySee(r reader, a *approval) bool {
	isRequester := r.User != "" && r.User == s.verifiedRequester(a)
	return a.isVisible() && r.Sees(a.Tenant) && (r.seesAll || isRequester || s.isApprover(a, s.personOf(r.Key, a)))
}
