package registry

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
)

// signOut ends a console session of the key that asks. Signing out again changes nothing, and is not an error.
func (s *state) signOut(keyID string, asked api.SignOut, now time.Time) ([]events.Data, error) {
	key, err := s.ActiveKey(keyID, now)
	if err != nil {
		return nil, err
	}
	if err := ident.Require("session_id", asked.SessionID); err != nil {
		return nil, err
	}
	switch {
	case key.HasSignedOut(asked.SessionID):
		return nil, nil
	case !key.HasRoomToSignOut(now):
		return nil, api.CodeOverloaded.Problemf("this key has signed out %d times in a day; revoke it to end its sessions", catalog.MaxSignOuts)
	default:
		return []events.Data{&events.KeySignedOut{By: key.Actor(), Tenant: key.Tenant, SessionID: asked.SessionID}}, nil
	}
}
