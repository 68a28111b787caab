package gateway

import (
	"cmp"
	"slices"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
)

// owner is whom a stdio server's process is for. Calls for no user share their tenant's.
type owner struct {
	tenant, user string
	// assertedBy is the key that named the user, if it does not state one. So naming a user never reaches that user's own process.
	assertedBy string
}

func (v *view) owner() owner {
	caller := owner{tenant: v.key.Tenant, user: v.call.User}
	if caller.user != v.key.User {
		caller.assertedBy = v.key.KeyID
	}
	return caller
}

// commandOf returns nil for a server that has a url, or is not in the settings.
func (g *gateway) commandOf(entry *policy.MCPServer) *mcpclient.Command {
	at := slices.IndexFunc(g.MCPCommands, func(c mcpclient.Command) bool { return c.ServerID == entry.ServerID })
	if entry.URL != "" || at < 0 {
		return nil
	}
	return &g.MCPCommands[at]
}

// makeRoom reports whether a tenant may have one more process of a server. At the limit it ends the one that has been unused longest.
// The users that a key names are counted apart, so that it cannot crowd out anyone else. The caller holds the lock.
func (p *upstreams) makeRoom(wanted upstreamKey, command *mcpclient.Command) bool {
	var peers []upstreamKey
	for key := range p.open {
		if key.serverID == wanted.serverID && key.tenant == wanted.tenant && key.assertedBy == wanted.assertedBy {
			peers = append(peers, key)
		}
	}
	if len(peers) < cmp.Or(command.MaxProcesses, mcpclient.DefaultMaxProcesses) {
		return true
	}
	oldest := slices.MaxFunc(peers, func(a, b upstreamKey) int { return cmp.Compare(p.open[a].idleFor(), p.open[b].idleFor()) })
	if !p.open[oldest].isUnused() {
		return false
	}
	p.replaced = append(p.replaced, p.open[oldest])
	delete(p.open, oldest)
	return true
}
