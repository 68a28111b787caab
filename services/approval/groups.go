package approval

import (
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// personOf returns the holder of a key as they act on an approval. Their group is recorded with what they do, so that
// the log says why they had a say, and their vote still counts once the key has lapsed.
func (s *state) personOf(key *catalog.Key, a *approval) events.Person {
	return events.Person{Actor: key.Actor(), Group: s.Policy.ApproverGroupOf(s.approvalPolicy(a), key.Identity)}
}

// isApprover reports whether an approval's policy now lists a person: by name, as the requester, or by their group.
func (s *state) isApprover(a *approval, by events.Person) bool {
	approvalPolicy := s.approvalPolicy(a)
	if approvalPolicy == nil {
		return false
	}
	if approvalPolicy.Lists(by.User, s.verifiedRequester(a)) {
		return true
	}
	provider, _ := s.Policy.ApproverGroup(by.Group)
	return provider != nil && provider.Issuer == by.Identity.Person.Issuer && slices.Contains(approvalPolicy.Approvers, by.Group)
}

// isSamePerson reports whether two actors are one person. Someone whom an identity provider has vouched for stays the same
// person when their name changes there. Their name is also compared without case, as email addresses are.
func isSamePerson(a, b events.Actor) bool {
	if a.Identity.Person == (api.Subject{}) && b.Identity.Person == (api.Subject{}) {
		return a.User == b.User
	}
	return a.Identity.Person == b.Identity.Person || strings.EqualFold(a.User, b.User)
}

// isFor reports whether an approval's call is made for a person, even if only the agent says so.
func (s *state) isFor(a *approval, by events.Person) bool {
	call := &a.request.Call
	if key := s.Key(by.KeyID); key != nil && key.ClaimedBy != (api.Subject{}) {
		by.Identity.Person = key.ClaimedBy
	}
	return isSamePerson(by.Actor, events.Actor{User: call.User, Identity: call.Identity})
}

// otherNameOf returns the name under which a person has already voted, if that is not their name now.
func (a *approval) otherNameOf(by events.Person) string {
	for _, v := range a.votes {
		if v.By.User != by.User && isSamePerson(v.By.Actor, by.Actor) {
			return v.By.User
		}
	}
	return ""
}

// notListed is the reason for refusing someone who is not an approver. A channel knows nothing of a person's groups, so
// there it also says where a group's members can vote.
func notListed(approvalPolicy *policy.ApprovalPolicy, by events.Person) string {
	return by.User + " is not among the approvers of the approval policy " + approvalPolicy.Name + "." + groupHint(approvalPolicy, by)
}

func groupHint(approvalPolicy *policy.ApprovalPolicy, by events.Person) string {
	if by.KeyID != "" || approvalPolicy == nil || !approvalPolicy.NamesGroups() {
		return ""
	}
	return " To vote as a member of a group, sign in to Remit's console."
}
