package approval

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
)

// observeRevocations withdraws the approvals of calls that the revoked keys made, and marks the votes that those keys
// cast on other approvals for removal.
func (s *state) observeRevocations(keyIDs map[string]bool) {
	for _, a := range s.listed {
		isRevoked := keyIDs[a.KeyID] || keyIDs[a.agentKey.Top().KeyID] // a sub-agent's key may have been forgotten
		if isRevoked && s.byCall[a.CallID] == a {
			s.closeCall(a.CallID)
		}
		s.indexVoidVotes(a)
	}
}

// observeUserRevoked withdraws the approvals of the calls that a user's keys made, including keys that have been forgotten.
func (s *state) observeUserRevoked(revoked *events.UserRevoked) {
	for _, a := range s.listed {
		if s.byCall[a.CallID] == a && revoked.Covers(a.Tenant, a.agentKey.User) {
			s.closeCall(a.CallID)
		}
	}
}

// firstVoidVote returns the index of the first vote whose key has been revoked. It returns -1 if there is none, or if
// the approval is no longer open.
func (s *state) firstVoidVote(a *approval) int {
	if a.status != "" {
		return -1
	}
	return slices.IndexFunc(a.votes, func(v vote) bool { return s.IsVoided(v.By.KeyID) })
}

// indexVoidVotes brings an approval's entry in withVoidVotes up to date.
func (s *state) indexVoidVotes(a *approval) {
	if s.firstVoidVote(a) >= 0 {
		s.withVoidVotes[a.ApprovalID] = a
	} else {
		delete(s.withVoidVotes, a.ApprovalID)
	}
}

// nextVoidVote returns the event that removes one vote of a revoked key, or nil if no such vote is left.
func (s *state) nextVoidVote() events.Data {
	for _, a := range s.withVoidVotes {
		return &events.ApprovalVoteVoided{ApprovalRef: a.ApprovalRef, Voter: a.votes[s.firstVoidVote(a)].By.Actor}
	}
	return nil
}

// hasUnusedGrant reports whether the approval has been granted, and its call can still use the grant.
func (a *approval) hasUnusedGrant() bool {
	granted := a.status == api.ApprovalGranted || a.status == api.ApprovalBypassed
	return granted && a.isForCall() && !a.used && !a.callClosed
}

// affectedVotes previews a revocation for the key that asks. It returns the votes that would stop counting, on pending
// approvals, unused grants and standing approvals, oldest approval first.
func (s *state) affectedVotes(keyID string, revocation catalog.Revocation, now time.Time) (api.Affected[api.CastVote], error) {
	var affected api.Affected[api.CastVote]
	revoked, err := s.WouldRevoke(keyID, revocation, now)
	if err != nil {
		return affected, err
	}
	for _, a := range s.listed {
		status := a.statusAt(now)
		if status != api.ApprovalPending && !a.hasUnusedGrant() && !a.standing.isActive(now) {
			continue
		}
		for _, v := range a.votes {
			if revoked.KeyIDs[v.By.KeyID] {
				affected.Add(api.CastVote{ApprovalID: a.ApprovalID, Status: status, Tenant: a.Tenant, User: v.By.User, KeyID: v.By.KeyID})
			}
		}
	}
	return affected, nil
}
