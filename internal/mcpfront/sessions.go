package mcpfront

import (
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// MaxSessions bounds the sessions of the older revisions.
	MaxSessions = 50_000
	// MaxSessionsPerKey bounds one key's. Many clients never end theirs, so past it the oldest is ended.
	MaxSessionsPerKey = 1000
)

type sessions struct {
	mu    sync.Mutex
	count int
	byKey map[string][]*mcp.ServerSession
}

func newSessions() *sessions { return &sessions{byKey: map[string][]*mcp.ServerSession{}} }

func (s *sessions) areFull() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.count >= MaxSessions
}

// note counts the session that a request starts, if it starts one, until that ends.
func (s *sessions) note(method string, sent mcp.Request) {
	session, _ := sent.GetSession().(*mcp.ServerSession)
	visit := visitOf(sent)
	if method != "initialize" || visit == nil || session.InitializeParams() != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.count++
	own := s.byKey[visit.KeyID]
	if len(own) >= MaxSessionsPerKey {
		go own[0].Close()
		own = own[1:]
	}
	own = append(own, session)
	s.byKey[visit.KeyID] = own
	go s.awaitEnd(visit.KeyID, session)
}

func (s *sessions) awaitEnd(keyID string, session *mcp.ServerSession) {
	_ = session.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.count--
	if s.byKey[keyID] = slices.DeleteFunc(s.byKey[keyID], func(other *mcp.ServerSession) bool { return other == session }); len(s.byKey[keyID]) == 0 {
		delete(s.byKey, keyID)
	}
}
