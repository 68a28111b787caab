package registry

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/schedule"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// How long a key stays in memory after it has expired. An identity's key stays for its provider's key_ttl.
const (
	// longRetention is for a key that an operator created, and for any that could vote. Revoking a key voids its votes,
	// which can count for 30 days in an open approval, and then for 7 in a standing one.
	//remit:limit Keys and freezes | duration | The time that an operator's or an approver's expired key stays listed | It is forgotten
	longRetention = 40 * 24 * time.Hour
	// delegationRetention is for a sub-agent's key, and also runs from its revocation.
	//remit:limit Keys and freezes | duration | The time that a sub-agent's ended key stays listed | It is forgotten
	delegationRetention = 24 * time.Hour
)

const (
	// forgetInterval rounds the times at which keys are forgotten, so that one event takes many keys.
	forgetInterval = 2 * time.Second
	// maxForgottenAtOnce keeps an event well within one commit.
	maxForgottenAtOnce = 2000
	// minForgottenToCompact keeps small maps from being copied at every event.
	minForgottenToCompact = 1024
)

// retentions says when each key that can expire is to be forgotten.
type retentions struct {
	byKey  map[string]retention
	timers schedule.Timers[string]
	// expiries has the keys that operators created, until an event comes after their expiry. Their retention starts only
	// then, so that starting Remit with a clock that is far ahead forgets none of them.
	expiries schedule.Timers[string]
	// forgotten counts the entries that have left byKey since it was made.
	forgotten int
}

type retention struct {
	timer *schedule.Entry[string]
	// mayHaveVoted is set once the key has had a scope for approvals.
	mayHaveVoted bool
	// seenExpired is set once a key that an operator created has left expiries.
	seenExpired bool
	// notBefore keeps a key for as long as a console session that has signed out could otherwise come back, or for the
	// retention after it was seen to have expired.
	notBefore time.Time
}

// planForgetting sets or moves the timer of a key that has just changed. The key may be nil.
func (s *state) planForgetting(key *catalog.Key, now time.Time) {
	if key == nil || key.ExpiresAt.IsZero() {
		return
	}
	kept, isPlanned := s.retentions.byKey[key.KeyID]
	isCreated := !key.IsRenewable() && !key.IsDelegated()
	if isCreated && !isPlanned {
		s.retentions.expiries.Add(key.KeyID, key.ExpiresAt)
	}
	kept.mayHaveVoted = kept.mayHaveVoted || s.canVote(key)
	s.retentions.timers.Remove(kept.timer)
	kept.timer = nil

	// A revoked voter is kept for good, because every service asks the catalog whether a vote still counts.
	isRevokedVoter := kept.mayHaveVoted && key.RevokedVersion != 0
	if !isRevokedVoter && (kept.seenExpired || !isCreated) {
		at := s.retentionEnd(key, kept.mayHaveVoted, now)
		if at.Before(kept.notBefore) {
			at = kept.notBefore
		}
		kept.timer = s.retentions.timers.Add(key.KeyID, at.Truncate(forgetInterval).Add(forgetInterval))
	}
	s.retentions.byKey[key.KeyID] = kept
}

// noticeExpiries starts the retention of the created keys that have expired by the time of an event.
func (s *state) noticeExpiries(now time.Time) {
	all := &s.retentions
	for expired := all.expiries.Due(now); expired != nil; expired = all.expiries.Due(now) {
		all.expiries.Remove(expired)
		if kept, isKept := all.byKey[expired.Value]; isKept {
			kept.seenExpired, kept.notBefore = true, now.Add(longRetention)
			all.byKey[expired.Value] = kept
			s.planForgetting(s.Key(expired.Value), now)
		}
	}
}

func (s *state) canVote(key *catalog.Key) bool {
	return key.User != "" && !key.IsDelegated() && (s.Allows(key, scope.ApprovalDecide) || s.Allows(key, scope.ApprovalEmergency))
}

func (s *state) retentionEnd(key *catalog.Key, mayHaveVoted bool, now time.Time) time.Time {
	switch {
	case key.IsDelegated() && key.RevokedVersion != 0 && now.Before(key.ExpiresAt):
		return now.Add(delegationRetention)
	case key.IsDelegated():
		return key.ExpiresAt.Add(delegationRetention)
	case mayHaveVoted || !key.IsRenewable():
		return key.ExpiresAt.Add(longRetention)
	}
	if provider := s.Policy.IdentityProvider(cmp.Or(key.Identity.Workload.Issuer, key.Identity.Person.Issuer)); provider != nil {
		return key.ExpiresAt.Add(provider.KeyLifetime())
	}
	return key.ExpiresAt.Add(policy.DefaultIdentityKeyTTL)
}

// keepForSignOut delays the forgetting of a key that has signed out of the console. Like Key.HasRoomToSignOut, it allows
// for a console whose clock is off by a session's lifetime.
func (s *state) keepForSignOut(keyID string, now time.Time) {
	if kept, expires := s.retentions.byKey[keyID]; expires {
		kept.notBefore = now.Add(2 * api.SessionLifetime)
		s.retentions.byKey[keyID] = kept
		s.planForgetting(s.Key(keyID), now)
	}
}

// replanForgetting follows a new policy, which can let keys vote, end an identity's key, or change its key_ttl.
func (s *state) replanForgetting(now time.Time) {
	for _, key := range s.KeysAfter("") {
		if key.IsRenewable() || s.canVote(key) {
			s.planForgetting(key, now)
		}
	}
}

// dueForgetting returns the event that forgets the keys whose time has come, or nil.
func (s *state) dueForgetting(now time.Time) events.Data {
	if s.retentions.timers.Due(now) == nil {
		return nil
	}
	keyIDs := s.retentions.timers.AllDue(now, maxForgottenAtOnce)
	slices.Sort(keyIDs)
	return &events.KeysForgotten{KeyIDs: keyIDs}
}

// forgetKeys drops what the registry keeps beside the catalog for some keys, and for those that they have delegated. The
// catalog must not have forgotten them yet.
func (s *state) forgetKeys(keyIDs []string) {
	all := &s.retentions
	for _, keyID := range keyIDs {
		for _, key := range append(s.DelegatedBy(keyID), s.Key(keyID)) {
			if key == nil {
				continue
			}
			kept, isKept := all.byKey[key.KeyID]
			if !isKept { // it went with an ancestor in the same event
				continue
			}
			all.timers.Remove(kept.timer)
			delete(all.byKey, key.KeyID)
			all.forgotten++
			s.delegations.forget(key)
			if key.IsRenewable() {
				s.identityKeys.Add(key.Tenant, -1)
			}
		}
	}
	// A map keeps the memory of its largest size.
	if all.forgotten >= max(len(all.byKey), minForgottenToCompact) {
		all.byKey = maps.Collect(maps.All(all.byKey))
		all.forgotten = 0
	}
}
