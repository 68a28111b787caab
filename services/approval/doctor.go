package approval

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// voters says who is able to vote just now, whichever approval policies list them.
type voters struct {
	// byKey holds the users who have an active key with approval:decide, and inSlack those with a Slack member ID.
	byKey, inSlack map[string]bool
	// hasCallers is set if any active key could make a call.
	hasCallers bool
}

func (s *state) voters(now time.Time) voters {
	found := voters{byKey: map[string]bool{}, inSlack: map[string]bool{}}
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
	return found
}

// under returns how many people can vote under an approval policy, and the approvers who cannot. The requester counts as
// one, if there is anyone who could vote in that capacity.
func (v voters) under(approvalPolicy *policy.ApprovalPolicy) (able int, unable []string) {
	usesSlack := approvalPolicy.SlackChannel != ""
	for _, user := range approvalPolicy.Approvers {
		canVote := v.byKey[user] || (usesSlack && v.inSlack[user])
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
