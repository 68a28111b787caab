package catalog

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// Freeze is a freeze that is in force. It stops every call that matches all the fields of its target.
type Freeze struct {
	*events.FreezeSet
	CreatedAt time.Time
	// CreatorTenant is the tenant of the key that set the freeze. It is "" if that key has none, or if a recovery set it.
	CreatorTenant string
}

func (c *Catalog) newFreeze(set *events.FreezeSet, now time.Time) *Freeze {
	freeze := &Freeze{FreezeSet: set, CreatedAt: now}
	if creator := c.Key(set.By.KeyID); creator != nil {
		freeze.CreatorTenant = creator.Tenant
	}
	return freeze
}

// noteFreezeChange records which judgements are void now that a freeze has been set or lifted.
func (c *Catalog) noteFreezeChange(version uint64, tenant string, tenantOnly bool) {
	c.Version = version
	if tenantOnly {
		c.freezeVersions[tenant] = version
	} else {
		c.rulesVersion = version
	}
}

// FreezeFor returns the oldest freeze that stops a call, or nil.
func (s Snapshot) FreezeFor(call *events.Call) *Freeze {
	if len(s.Freezes) == 0 {
		return nil
	}
	server := ""
	if tool := s.Policy.RulesFor(call.Tool); tool != nil {
		server = tool.MCPServer
	}
	for _, freeze := range s.Freezes {
		if stops(&freeze.FreezeTarget, call, server) {
			return freeze
		}
	}
	return nil
}

// stops reports whether a call matches every field that a target sets. The server is the MCP server of the call's tool.
// A freeze of a key or an agent also stops its sub-agents.
func stops(target *api.FreezeTarget, call *events.Call, server string) bool {
	is := policy.IsUnsetOr
	hasAgent := target.Agent == "" || call.HasAgent(target.Agent)
	hasKey := is(target.KeyID, call.KeyID) || call.Chain.HasAncestor(target.KeyID)
	hasUser := target.User == "" || api.CanonicalUser(target.User) == api.CanonicalUser(call.User)
	return is(target.Tenant, call.Tenant) && hasAgent && hasUser &&
		is(target.Customer, call.Customer) && hasKey && is(target.RunID, call.RunID) &&
		is(target.Tool, call.Tool) && is(target.Model, call.Model) && is(target.MCPServer, server) &&
		is(target.TaskID, call.TaskID) && is(target.MerchantID, call.Purchase.MerchantID)
}
