package approval

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// voters says who is able to vote just now, whichever approval policies list them.
type voters struct {
	// byKey holds the users who have an active key with approval:decide, and inSlack those with a Slack member ID.
	byKey, inSlack map[string]bool
	// bySignIn holds the providers, by issuer, that have a rule which gives people approval:decide.
	bySignIn map[string]bool
	rules    *policy.Policy
	// hasCallers is set if any active key could make a call.
	hasCallers bool
}

func (s *state) voters(now time.Time) voters {
	found := voters{byKey: map[string]bool{}, inSlack: map[string]bool{}, bySignIn: map[string]bool{}, rules: s.Policy}
	for _, key := range s.KeysAfter("") {
		if key.Status(now) != catalog.Active {
			continue
		}
		if key.User != "" && s.Allows(key, scope.ApprovalDecide) {
			found.byKey[key.User] = true
		}
		isForAgents := func(held string) bool { return !scope.IsOperator(held) }
		found.hasCallers = found.hasCallers || (key.Tenant != "" && slices.ContainsFunc(s.Scopes(key), isForAgents))
	}
	for _, approver := range s.Policy.Document.Approvers {
		if approver.SlackUserID != "" {
			found.inSlack[approver.User] = true
		}
	}
	for _, provider := range s.Policy.ProvidersOfPeople() {
		found.bySignIn[provider.Issuer] = slices.ContainsFunc(provider.Rules, s.letsPeopleVote)
	}
	return found
}

func (s *state) letsPeopleVote(rule policy.IdentityRule) bool {
	wouldGet := &catalog.Key{KeyCreated: &events.KeyCreated{Grant: api.Grant{Tenant: rule.Tenant, Role: rule.Role, Scopes: rule.Scopes}}}
	return !rule.IsForWorkloads() && s.Allows(wouldGet, scope.ApprovalDecide)
}

// under returns how many people can vote under an approval policy, and the approvers who cannot. The requester counts as
// one, if there is anyone who could vote in that capacity. Only the provider knows a group's size, so a group whose
// members can vote counts as the whole quorum.
func (v voters) under(approvalPolicy *policy.ApprovalPolicy) (able int, unable []string) {
	usesSlack := approvalPolicy.SlackChannel != ""
	for _, user := range approvalPolicy.Approvers {
		if provider, _ := v.rules.ApproverGroup(user); provider != nil && v.bySignIn[provider.Issuer] {
			able += approvalPolicy.Needed()
			continue
		}
		canVote := (v.byKey[user] && !policy.IsGroup(user)) || (usesSlack && v.inSlack[user])
		if user == policy.Requester {
			canVote = len(v.byKey) > 0 || (usesSlack && len(v.inSlack) > 0)
		}
		if canVote {
			able++
		} else {
			unable = append(unable, user)
		}
	}
	return able, unable
}
