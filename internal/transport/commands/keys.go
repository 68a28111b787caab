package commands

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
)

// RevokeUser revokes every key that states a user. Its reply lists only keys.
var RevokeUser = define[catalog.Revocation, api.UserRevocation](events.Registry, "revoke_user", Slow)

// KeyFilter asks for one page of keys.
type KeyFilter struct {
	Page
	// User, if set, leaves only the keys that state this user.
	User string `json:"user,omitempty"`
}
