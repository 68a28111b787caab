package registry

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
)

// maxRevokedAtOnce keeps the events of one decision within one commit.
const maxRevokedAtOnce = 500

// revocation is one that has been authorized.
type revocation struct {
	catalog.Revocation
	by     events.Actor
	target *catalog.Key
	// left holds the keys that have yet to be revoked, as of the last search.
	left   []*catalog.Key
	answer api.Revocation
}

// revokeKey returns the events of a revocation's first step, which ends the key itself. For a key that is revoked already,
// it ends whatever keys are left of those that came from it.
func (s *state) revokeKey(keyID string, asked catalog.Revocation, now time.Time) ([]events.Data, *revocation, error) {
	operator, target, err := s.CheckRevocation(keyID, asked, now)
	if err != nil {
		return nil, nil, err
	}
	r := &revocation{Revocation: asked, by: operator.Actor(), target: target, left: s.EndingWith(target, asked.KeepChildren)}
	r.answer = api.Revocation{Key: target.Describe(now), DryRun: asked.DryRun}
	if !asked.DryRun {
		r.answer.Status = catalog.Revoked
		return s.revokeNext(r, now), r, nil
	}
	for _, key := range r.left {
		if key.KeyID != target.KeyID {
			r.answer.Descendants.Add(key.Describe(now))
		}
	}
	r.left = nil
	return nil, r, nil
}

// revokeMore returns the events of a further step. Before the last, it searches again, since a key that had not been
// revoked yet may have made another.
func (s *state) revokeMore(r *revocation, now time.Time) []events.Data {
	if len(r.left) <= maxRevokedAtOnce {
		r.left = s.EndingWith(r.target, r.KeepChildren)
	}
	return s.revokeNext(r, now)
}

func (s *state) revokeNext(r *revocation, now time.Time) (caused []events.Data) {
	next := r.left[:min(len(r.left), maxRevokedAtOnce)]
	r.left = r.left[len(next):]
	revision := s.revision(r.by)
	for _, key := range next {
		if s.Key(key.KeyID).RevokedVersion != 0 {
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

// revoked is the event that ends one key, with its tokens and votes.
func revoked(key *catalog.Key, revision events.Revision) *events.KeyRevoked {
	return &events.KeyRevoked{Revision: revision, KeyID: key.KeyID, Tenant: key.Tenant, VoidsTokensAndVotes: true}
}
