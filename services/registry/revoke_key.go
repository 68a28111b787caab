package registry

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
)

// maxRevokedAtOnce limits the keys that one step of a revocation ends, so that the step's events fit in one commit.
const maxRevokedAtOnce = 500

// revocation is a revocation that has been authorized and is in progress. It takes several steps if it ends many keys.
type revocation struct {
	catalog.Revocation
	by     events.Actor
	target *catalog.Key
	// remaining holds the keys that have yet to be revoked, as of the last search for descendants.
	remaining []*catalog.Key
	answer    api.Revocation
}

// revokeKey authorizes a revocation, and returns the events of its first step, which includes the key itself. If the
// key is revoked already, the revocation ends whichever of its descendants are left. A dry run has no events.
func (s *state) revokeKey(keyID string, asked catalog.Revocation, now time.Time) ([]events.Data, *revocation, error) {
	operator, target, err := s.CheckRevocation(keyID, asked, now)
	if err != nil {
		return nil, nil, err
	}
	r := &revocation{Revocation: asked, by: operator.Actor(), target: target, remaining: s.KeysToRevoke(target, asked.KeepChildren)}
	r.answer = api.Revocation{Key: target.Describe(now), DryRun: asked.DryRun}
	if !asked.DryRun {
		r.answer.Status = catalog.Revoked
		return s.revokeNext(r, now), r, nil
	}
	for _, key := range r.remaining {
		if key.KeyID != target.KeyID {
			r.answer.Descendants.Add(key.Describe(now))
		}
	}
	r.remaining = nil
	return nil, r, nil
}

// revokeMore returns the events of a further step. Before the last step it searches for descendants again, because a
// key that was still active may have created another in the meantime.
func (s *state) revokeMore(r *revocation, now time.Time) []events.Data {
	if len(r.remaining) <= maxRevokedAtOnce {
		r.remaining = s.KeysToRevoke(r.target, r.KeepChildren)
	}
	return s.revokeNext(r, now)
}

// revokeNext returns the events that revoke the next batch of the remaining keys, and adds those keys to the answer.
func (s *state) revokeNext(r *revocation, now time.Time) (caused []events.Data) {
	next := r.remaining[:min(len(r.remaining), maxRevokedAtOnce)]
	r.remaining = r.remaining[len(next):]
	revision := s.revision(r.by)
	for _, key := range next {
		if current := s.Key(key.KeyID); current == nil || current.RevokedVersion != 0 {
			continue
		}
		event := revoked(key, revision)
		if key.KeyID != r.target.KeyID {
			event.AncestorKeyID = r.target.KeyID
			described := key.Describe(now)
			described.Status = catalog.Revoked
			r.answer.Descendants.Add(described)
		}
		caused = append(caused, event)
		revision.Version++
	}
	return caused
}

// revoked returns the event that revokes one key, together with its tokens and votes.
func revoked(key *catalog.Key, revision events.Revision) *events.KeyRevoked {
	return &events.KeyRevoked{Revision: revision, KeyID: key.KeyID, Tenant: key.Tenant, VoidsTokensAndVotes: true}
}
