package registry

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/catalog"
)

// revokeKey ends a key. Doing so again changes nothing, and is no error.
func (s *state) revokeKey(keyID, targetID string, now time.Time) ([]events.Data, api.Key, error) {
	operator, err := s.Authorize(keyID, manageKeys, now)
	if err != nil {
		return nil, api.Key{}, err
	}
	target := s.Key(targetID)
	switch {
	case target == nil || !operator.Sees(target.Tenant):
		return nil, api.Key{}, api.CodeNotFound.Problemf("there is no key with this id")
	case target.RevokedVersion != 0:
		return nil, target.Describe(now), nil
	case target.Root:
		return nil, api.Key{}, api.CodeForbidden.Problemf("the root key is replaced, not revoked: delete admin.key and restart Remit")
	}
	described := target.Describe(now)
	described.Status = catalog.Revoked
	return []events.Data{&events.KeyRevoked{Revision: s.revision(operator.Actor()), KeyID: targetID, Tenant: target.Tenant}}, described, nil
}
