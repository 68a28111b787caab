package commands

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// The registry's commands for the keys of sub-agents. RevokeKey ends them.
var (
	Delegate        = define[Delegation, api.Key](events.Registry, "delegate", Quick)
	ListDelegations = define[Page, api.List[api.Key]](events.Registry, "list_delegations", Quick)
)

// Delegation asks for a sub-agent's key. The gateway chooses the secret, and sends only its hash.
type Delegation struct {
	api.DelegationRequest
	// KeyID is the id that the secret was made for. If an earlier request with the same id has created another key, the
	// reply is that key, and the secret is not recorded.
	KeyID        string `json:"key_id"`
	SecretSHA256 string `json:"secret_sha256"`
}
