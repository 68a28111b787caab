package approval

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
)

// observeRevocations withdraws the approvals of revoked keys' calls, and finds their votes on the others.
func (s *state) observeRevocations(keyIDs map[string]bool) {
	for _, a := range s.listed {
		if keyIDs[a.KeyID] && s.byCall[a.CallID] == a {
			s.release(a.CallID)
		}
		s.noteVoidVotes(a)
	}
}

// firstVoidVote returns the index of a vote on an open approval whose key has been revoked, or -1.
func (s *state) firstVoidVote(a *approval) int {
	if a.status != "" {
		return -1
	}
	return slices.IndexFunc(a.votes, func(v vote) bool { return s.IsVoided(v.By.KeyID) })
}

// noteVoidVotes keeps an approval in withVoidVotes for as long as it has one.
func (s *state) noteVoidVotes(a *approval) {
	if s.firstVoidVote(a) >= 0 {
		s.withVoidVotes[a.ApprovalID] = a
	} else {
		delete(s.withVoidVotes, a.ApprovalID)
	}
}

// voidVote returns the event that takes back a revoked key's vote, or nil.
func (s *state) voidVote() events.Data {
	for _, a := range s.withVoidVotes {
		return &events.ApprovalVoteVoided{ApprovalRef: a.ApprovalRef, Voter: a.votes[s.firstVoidVote(a)].By.Actor}
	}
	return nil
}

func (a *approval) removeVote(keyID string) {
	a.votes = slices.DeleteFunc(slices.Clone(a.votes), func(v vote) bool { return v.By.KeyID == keyID })
}

// awaitsUse reports whether the approval has been granted, and its call has yet to come back for that.
func (a *approval) awaitsUse() bool {
	return a.isOfCall() && !a.used && !a.released && (a.status == api.ApprovalGranted || a.status == api.ApprovalBypassed)
}

// affectedVotes returns the votes that a revocation of keys would end, oldest approval first.
func (s *state) affectedVotes(keyID string, asked catalog.Revocation, now time.Time) (found api.Affected[api.CastVote], err error) {
	ending, err := s.WouldRevoke(keyID, asked, now)
	if err != nil {
		return found, err
	}
	for _, a := range s.listed {
		status := a.statusAt(now)
		if status != api.ApprovalPending && !a.awaitsUse() {
			continue
		}
		for _, v := range a.votes {
			if ending[v.By.KeyID] {
				found.Add(api.CastVote{ApprovalID: a.ApprovalID, Status: status, Tenant: a.Tenant, User: v.By.User, KeyID: v.By.KeyID})
			}
		}
	}
	return found, nil
}
