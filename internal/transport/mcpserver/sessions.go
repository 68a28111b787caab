package mcpserver

import (
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit-gateway/remit/internal/transport/fair"
	serving "github.com/remit-gateway/remit/internal/transport/web"
)

const (
	// MaxSessions bounds the sessions of the older revisions.
	MaxSessions = 50_000
	// MaxSessionsPerKey bounds one key's. Many clients never end theirs, so past it the oldest is ended.
	MaxSessionsPerKey = 1000
	// sessionMemory estimates what one takes, beside the headers of its first request, which the SDK keeps.
	sessionMemory = 32 << 10
)

// sessions lists the open sessions of each key and each tenant, oldest first.
type sessions struct {
	mu              sync.Mutex
	count           int
	byKey, byTenant sessionLists
}

type sessionLists map[string][]*mcp.ServerSession

func (l sessionLists) endOldest(name string) {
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

func (s *sessions) areFull() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.count >= MaxSessions
}

// note counts the session that a request starts, if it starts one, until that ends.
func (s *sessions) note(method string, sent mcp.Request) {
	session, _ := sent.GetSession().(*mcp.ServerSession)
	visit := visitOf(sent)
	if visit == nil {
		return
	}
	dropUnread(sent.GetParams())
	if method != "initialize" || session.InitializeParams() != nil || session.ID() == "" {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.count++
	if len(s.byKey[visit.KeyID]) >= MaxSessionsPerKey {
		s.byKey.endOldest(visit.KeyID)
	}
	claim, bytes := visit.Claim.Beside(fair.Sessions(visit.Tenant)), sessionMemory+serving.HeaderMemory(visit.Request)
	if claim.TryGrow(bytes) != nil {
		for freed := 0; freed < bytes; freed += sessionMemory {
			s.byTenant.endOldest(visit.Tenant)
		}
		claim.Add(bytes)
	}
	s.byKey[visit.KeyID] = append(s.byKey[visit.KeyID], session)
	s.byTenant[visit.Tenant] = append(s.byTenant[visit.Tenant], session)
	go s.awaitEnd(visit.KeyID, visit.Tenant, session, claim)
}

// dropUnread removes what Remit never reads from the messages that the SDK keeps for a session's life, since a client chooses their size.
//
//nolint:staticcheck // clients still set a level for logging
func dropUnread(params mcp.Params) {
	switch params := params.(type) {
	case *mcp.InitializedParams:
		if params != nil {
			params.Meta = nil
		}
	case *mcp.SetLoggingLevelParams:
		if params != nil {
			params.Level = shortened(params.Level)
		}
	case *mcp.InitializeParams:
		if params == nil {
			return
		}
		params.Meta, params.ClientInfo = nil, new(mcp.Implementation)
		params.ProtocolVersion = shortened(params.ProtocolVersion)
		if declared := params.Capabilities; declared != nil {
			declared.Experimental, declared.Extensions = nil, nil
		}
	}
}

// shortened cuts a text that is longer than any name that MCP knows.
func shortened[Text ~string](text Text) Text {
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
