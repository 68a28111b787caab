package registry

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
)

// confirmKey reactivates a key that a recovery has suspended. The operator must be one who could have created that key.
// Confirming an active key changes nothing.
func (s *state) confirmKey(keyID, targetID string, now time.Time) ([]events.Data, api.Key, error) {
	operator, err := s.Authorize(keyID, manageKeys, now)
	if err != nil {
		return nil, api.Key{}, err
	}
	target := s.Key(targetID)
	if target == nil || !operator.Sees(target.Tenant) {
		return nil, api.Key{}, api.CodeNotFound.Problemf("there is no key with this id")
	}
	described := target.Describe(now)
	switch described.Status {
	case catalog.Active:
		return nil, described, nil
	case catalog.Revoked, catalog.Expired:
		if target.IsRenewable() {
			return nil, api.Key{}, api.CodeConflict.Problemf("this key is %s; its holder gets a key again with a new token", described.Status)
		}
		return nil, api.Key{}, api.CodeConflict.Problemf("this key is %s, and cannot work again", described.Status)
	}
	grant := target.Top().Grant // a copy, because inherit changes it
	if inherit(&grant, operator) != nil || s.checkNoStronger(&target.Top().Grant, operator) != nil {
		return nil, api.Key{}, api.CodeForbidden.Problemf("a key can confirm only one that it could have created")
	}
	if target.IsDelegated() && s.Key(target.ParentKeyID).Suspended {
		return nil, api.Key{}, api.CodeConflict.Problemf("this is a sub-agent's key; confirm its parent %s first", target.ParentKeyID)
	}
	described.Status = catalog.Active
	confirmed := &events.KeyConfirmed{Revision: s.revision(operator.Actor()), KeyID: targetID, Tenant: target.Tenant}
	return []events.Data{confirmed}, described, nil
}
