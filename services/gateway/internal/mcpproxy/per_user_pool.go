package mcpproxy

import (
	"reflect"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
	"github.com/remit-gateway/remit/services/gateway/internal/connections"
	"github.com/remit-gateway/remit/services/gateway/internal/mcpauth"
)

// maxPerUserUpstreams limits the sessions of people's own connections. They do not count toward maxUpstreams, so that
// many people cannot crowd out the other servers.
//
//remit:limit MCP and hooks | count | Sessions of people's own connections to MCP servers | The one that has been idle longest ends
const maxPerUserUpstreams = 4000

// getPerUser is get for a person's connection. Each connection has its own upstream, and so its own session and lists.
func (p *upstreamPool) getPerUser(
	entry *policy.MCPServer, connection *catalog.Connection, newTokens func() *connections.Tokens,
) (*upstream, *judge.Obstacle) {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := upstreamKey{entry.ServerID, owner{tenant: connection.Tenant, connectionID: connection.ConnectionID}}
	existing := p.open[key]
	if existing != nil && (existing.entry == entry || reflect.DeepEqual(existing.entry, entry)) {
		existing.touch()
		return existing, nil
	}

	credentials := p.credentialsOf(entry, connection.Tenant)
	config, obstacle := p.clientConfig(entry, connection.Tenant)
	switch {
	case obstacle != nil:
		return nil, obstacle
	case existing != nil:
		p.retire(key)
	case p.perUser >= maxPerUserUpstreams && !p.retireIdlestPerUser():
		busy := obstaclef(api.ReasonUndecidable, "%d people's connections are in use just now. Try again shortly.", maxPerUserUpstreams)
		busy.Temporary = true
		return nil, busy
	}
	tokens := newTokens()
	config.UserTokens = tokens
	_, config.Secret = mcpauth.SplitCredential(config.Secret)
	created := &upstream{Server: mcpclient.New(config), entry: entry, secret: config.Secret, credentials: credentials, tokens: tokens}
	created.touch()
	p.open[key] = created
	p.perUser++
	return created, nil
}

// retireIdlestPerUser reports whether it has found a person's upstream that no call is using. The caller holds p.mu.
func (p *upstreamPool) retireIdlestPerUser() bool {
	var idlest upstreamKey
	for key, u := range p.open {
		if u.tokens != nil && u.canClose() && (p.open[idlest] == nil || u.lastUsed.Load() < p.open[idlest].lastUsed.Load()) {
			idlest = key
		}
	}
	if p.open[idlest] == nil {
		return false
	}
	p.retire(idlest)
	return true
}
