package approval

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// approve counts a vote in favour, and grants the approval if that completes the quorum. An edit cancels all earlier
// votes, and counts as its author's vote for the new arguments. The terms are nil unless the vote also approves further
// calls. A person's vote on other terms replaces their earlier one.
func (s *state) approve(a *approval, act events.Act, edit *events.Edit, terms *events.StandingTerms, now time.Time) outcome {
	var caused []events.Data
	digest := a.currentArguments().ArgumentsDigest
	supporters := s.supporters(a)
	if edit != nil {
		if a.editCount >= maxEdits {
			return conflict("This call has been edited %d times, which is the limit.", maxEdits)
		}
		digest = edit.ArgumentsDigest
		supporters = nil
		caused = append(caused, &events.ApprovalEdited{Act: act, Edit: *edit})
	}
	isVoter := func(supporter events.Actor) bool { return supporter.User == act.By.User }
	alreadyCounted := slices.ContainsFunc(supporters, isVoter)
	changesTerms := alreadyCounted && !equalTerms(terms, a.termsOf(act.By.User))
	if changesTerms && a.changedVotes >= maxChangedVotes {
		return conflict("Votes on this call have been changed %d times, which is the limit.", maxChangedVotes)
	}
	if !alreadyCounted || changesTerms {
		supporters = append(slices.DeleteFunc(supporters, isVoter), act.By.Actor)
		caused = append(caused, &events.ApprovalVoted{Act: act, Verdict: api.VoteApprove, ArgumentsDigest: digest, Standing: terms})
	}
	if len(supporters) >= s.approvalPolicy(a).Needed() {
		granted := s.grant(a, api.ApprovalGranted, supporters, digest, now)
		granted.Grant.Standing = a.agreedTerms(supporters, act.By.User, terms)
		caused = append(caused, granted)
	}
	return accepted(caused...)
}

// deny casts a vote against. One is enough: applying the vote ends the approval.
func deny(a *approval, act events.Act) outcome {
	return accepted(&events.ApprovalVoted{Act: act, Verdict: api.VoteDeny, ArgumentsDigest: a.currentArguments().ArgumentsDigest})
}

// bypass grants the approval on one person's emergency authority, whatever the quorum.
func (s *state) bypass(a *approval, act events.Act, now time.Time) outcome {
	digest := a.currentArguments().ArgumentsDigest
	return accepted(
		&events.ApprovalBypassed{Act: act, Tool: a.request.Call.Tool, ArgumentsDigest: digest},
		s.grant(a, api.ApprovalBypassed, []events.Actor{act.By.Actor}, digest, now),
	)
}

// grant returns the event that ends an approval in the call's favour. The grant names the arguments, the tool's entry,
// the approval policy and the voters' keys, so that it can be checked again when the call uses it.
func (s *state) grant(a *approval, status api.ApprovalStatus, by []events.Actor, digest string, now time.Time) *events.ApprovalEnded {
	approvalPolicy := s.approvalPolicy(a)
	grant := &events.Grant{
		ApprovalID:      a.ApprovalID,
		Time:            now,
		UseBy:           now.Add(approvalPolicy.Expiry()),
		ArgumentsDigest: digest,
		ToolHash:        a.request.ToolHash,
		PolicyHash:      approvalPolicy.Hash(),
	}
	for _, person := range by {
		grant.Approvers = append(grant.Approvers, person.User)
		grant.Sources = append(grant.Sources, person.Source())
		if person.KeyID != "" {
			grant.KeyIDs = append(grant.KeyIDs, person.KeyID)
		}
	}
	return &events.ApprovalEnded{ApprovalRef: a.ApprovalRef, Status: status, Grant: grant}
}

// supporters returns the people whose votes count towards the quorum: those who approved the current arguments, whose
// key has not been revoked, and whom the policy still allows to approve.
func (s *state) supporters(a *approval) []events.Actor {
	var supporters []events.Actor
	for _, v := range a.votes {
		if v.verdict == api.VoteApprove && !s.IsVoided(v.By.KeyID) && s.whyForbidden(a, v.By, actionApprove) == "" {
			supporters = append(supporters, v.By.Actor)
		}
	}
	return supporters
}
