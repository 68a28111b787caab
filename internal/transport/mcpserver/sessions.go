package mcpserver

import (
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit-gateway/remit/internal/transport/fair"
	"github.com/remit-gateway/remit/internal/transport/web"
)

const (
	// MaxSessions limits the open legacy sessions of one gateway.
	//remit:limit MCP and hooks | count | Sessions of MCP clients
	MaxSessions = 50_000
	// MaxSessionsPerKey limits the sessions of one key. Many clients never close theirs, so at the limit the oldest is
	// closed.
	//remit:limit MCP and hooks | count | Sessions of MCP clients with one key | The key's oldest session ends
	MaxSessionsPerKey = 1000
	// sessionMemory estimates the memory of one session, apart from the headers of its first request, which the SDK
	// also keeps.
	sessionMemory = 32 << 10
)

// sessions tracks the open legacy sessions of each key and of each tenant.
type sessions struct {
	mu              sync.Mutex
	count           int
	byKey, byTenant sessionLists
}

// sessionLists has the sessions under each name, oldest first.
type sessionLists map[string][]*mcp.ServerSession

func (l sessionLists) closeOldest(name string) {
	if list := l[name]; len(list) > 0 {
		go list[0].Close()
		l.remove(name, list[0])
	}
}

func (l sessionLists) remove(name string, session *mcp.ServerSession) {
	l[name] = slices.DeleteFunc(l[name], func(other *mcp.ServerSession) bool { return other == session })
	if len(l[name]) == 0 {
		delete(l, name)
	}
}

func newSessions() *sessions { return &sessions{byKey: sessionLists{}, byTenant: sessionLists{}} }

func (s *sessions) atLimit() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.count >= MaxSessions
}

// track is called for each request that the SDK handles itself. If the request starts a session, the session counts
// against the limits until it ends. A tenant that is out of memory for sessions loses its oldest ones.
func (s *sessions) track(method string, sent mcp.Request) {
	session, _ := sent.GetSession().(*mcp.ServerSession)
	incoming := httpRequestOf(sent)
	if incoming == nil {
		return
	}
	dropUnusedFields(sent.GetParams())
	if method != "initialize" || session.InitializeParams() != nil || session.ID() == "" {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.count++
	if len(s.byKey[incoming.KeyID]) >= MaxSessionsPerKey {
		s.byKey.closeOldest(incoming.KeyID)
	}
	claim := incoming.Claim.Sibling(fair.Sessions(incoming.Tenant))
	bytes := sessionMemory + web.HeaderMemory(incoming.Request)
	if claim.TryGrow(bytes) != nil {
		for freed := 0; freed < bytes; freed += sessionMemory {
			s.byTenant.closeOldest(incoming.Tenant)
		}
		claim.Add(bytes)
	}
	s.byKey[incoming.KeyID] = append(s.byKey[incoming.KeyID], session)
	s.byTenant[incoming.Tenant] = append(s.byTenant[incoming.Tenant], session)
	go s.awaitEnd(incoming.KeyID, incoming.Tenant, session, claim)
}

// dropUnusedFields clears the fields that Remit never reads from the messages that the SDK keeps for as long as a session
// lasts. Otherwise a client could choose how much memory its session takes.
//
//nolint:staticcheck // clients still set a level for logging
func dropUnusedFields(params mcp.Params) {
	switch params := params.(type) {
	case *mcp.InitializedParams:
		if params != nil {
			params.Meta = nil
		}
	case *mcp.SetLoggingLevelParams:
		if params != nil {
			params.Level = truncateName(params.Level)
		}
	case *mcp.InitializeParams:
		if params == nil {
			return
		}
		params.Meta = nil
		params.ClientInfo = new(mcp.Implementation)
		params.ProtocolVersion = truncateName(params.ProtocolVersion)
		if declared := params.Capabilities; declared != nil {
			declared.Experimental = nil
			declared.Extensions = nil
		}
	}
}

// truncateName cuts a text that is longer than any name in MCP. It copies the text, so that the original can be freed.
func truncateName[Text ~string](text Text) Text {
	const maxBytes = 64
	return Text(strings.Clone(string(text[:min(len(text), maxBytes)])))
}

func (s *sessions) awaitEnd(keyID, tenant string, session *mcp.ServerSession, claim *fair.Claim) {
	_ = session.Wait()
	claim.Release()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.count--
	s.byKey.remove(keyID, session)
	s.byTenant.remove(tenant, session)
}
