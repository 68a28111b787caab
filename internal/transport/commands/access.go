package commands

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// Access asks the registry for one page of who could call a tool, or of what could be done in a user's name.
var Access = define[AccessQuestion, api.Access](events.Registry, "access", Quick)

// AccessQuestion has either a Tool or a User.
type AccessQuestion struct {
	Page
	Tool string `json:"tool,omitempty"`
	User string `json:"user,omitempty"`
}
