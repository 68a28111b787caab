package registry

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
)

// maxUserRevocations limits the revocations of users, which every service remembers for good.
//
//remit:limit Keys and freezes | count | Users who have been revoked | Another gets 429, and their keys can be revoked by id
const maxUserRevocations = 250_000

// userRevocation is the revocation of a user that has been authorized and is in progress.
type userRevocation struct {
	event        *events.UserRevoked
	keepChildren bool
	// isDone is set once a step has ended the last of the keys.
	isDone bool
	answer api.UserRevocation
}

// revokeUser authorizes the revocation of a user, and returns the events of its first step. The user need not have a key
// just now: a person whose key has lapsed may still have a session or a token. A dry run has no events.
func (s *state) revokeUser(keyID string, asked catalog.Revocation, now time.Time) ([]events.Data, *userRevocation, error) {
	event, err := s.CheckUserRevocation(keyID, asked, now)
	if err != nil {
		return nil, nil, err
	}
	if !s.HasRevokedUser(event) && !s.revokedUsers.Admits(event.Tenant, maxUserRevocations) {
		return nil, nil, api.CodeOverloaded.Problemf("%d users have been revoked, which is the limit; revoke this one's keys by id", maxUserRevocations)
	}
	r := &userRevocation{event: event, keepChildren: asked.KeepChildren, isDone: asked.DryRun}
	r.answer = api.UserRevocation{User: event.User, Tenant: event.Tenant, DryRun: asked.DryRun}
	if asked.DryRun {
		for _, key := range s.KeysOfUser(event, asked.KeepChildren) {
			r.answer.Keys.Add(key.Describe(now))
		}
		return nil, r, nil
	}
	return append([]events.Data{event}, s.revokeKeysOfUser(r, event.Version, now)...), r, nil
}

// revokeKeysOfUser returns the events that revoke the next batch of a user's keys, with the versions that follow the
// given one. It searches anew at each step, because a key that was still active may have created another meanwhile.
func (s *state) revokeKeysOfUser(r *userRevocation, version uint64, now time.Time) (caused []events.Data) {
	keys := s.KeysOfUser(r.event, r.keepChildren)
	r.isDone = len(keys) <= maxRevokedAtOnce
	for _, key := range keys[:min(len(keys), maxRevokedAtOnce)] {
		version++
		caused = append(caused, revoked(key, events.Revision{Version: version, By: r.event.By}))
		described := key.Describe(now)
		described.Status = catalog.Revoked
		r.answer.Keys.Add(described)
	}
	return caused
}
