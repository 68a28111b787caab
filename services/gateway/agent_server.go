package gateway

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/transport/fair"
	"github.com/remit-gateway/remit/internal/transport/natsd"
)

const (
	// MaxAgentConnections bounds the agents that are connected over NATS.
	MaxAgentConnections = 20_000
	// MaxAgentSubscriptions bounds each one's subscriptions, and maxSubjectTokens the parts of their subjects.
	MaxAgentSubscriptions, maxSubjectTokens = 1000, 16
	// maxAgentPendingBytes bounds the answers that one has not yet read. Past it, its connection is closed.
	maxAgentPendingBytes = 16 << 20
)

// AgentServer is the NATS server that agents connect to. It is not the one that holds the log and has no link to it,
// so no subject, reply subject or permission can lead there. It has no JetStream, so nothing sent to it reaches a disk.
type AgentServer struct {
	server   *server.Server
	conn     *nats.Conn
	token    string
	listener net.Listener
	secure   *tls.Config
	memory   *fair.Memory
	stop     context.CancelFunc

	// handler is nil until a gateway runs.
	handler atomic.Pointer[agentHandler]
	keys    sync.Map // of *catalog.Key, by the id of the connection
}

// agentHandler is the gateway's part.
type agentHandler struct {
	authenticate func(secret string) (*catalog.Key, error)
	// receive retains the message's claim if it works on the message after it has returned.
	receive func(*agentMessage)
}

// ListenForAgents starts the server, which admits nobody until a gateway runs with it. With nil for secure, it speaks no TLS.
func ListenForAgents(address string, secure *tls.Config, memory *fair.Memory) (_ *AgentServer, err error) {
	agents := &AgentServer{token: rand.Text(), secure: secure, memory: memory}
	if agents.listener, err = net.Listen("tcp", address); err != nil {
		return nil, err
	}
	if agents.server, err = natsd.Start(&server.Options{
		ServerName: "remit-gateway", DontListen: true, CustomClientAuthentication: agents, NoSystemAccount: true,
		MaxPayload: maxAgentMessageBytes, MaxConn: MaxAgentConnections, MaxSubs: MaxAgentSubscriptions, MaxSubTokens: maxSubjectTokens,
		MaxPending: maxAgentPendingBytes, NoFastProducerStall: true, // one slow agent must not hold up the answers to all
		AuthTimeout: (2 * handshakeTimeout).Seconds(),
	}); err != nil {
		return nil, errors.Join(err, agents.listener.Close())
	}
	if agents.conn, err = natsd.Connect(agents.server, nats.Token(agents.token)); err != nil {
		natsd.Stop(agents.server)
		return nil, errors.Join(err, agents.listener.Close())
	}
	ctx, stop := context.WithCancel(context.Background())
	agents.stop = stop
	go agents.accept(ctx)
	return agents, nil
}

// accept leaves new connections in the system's backlog while too many have yet to show a key.
func (a *AgentServer) accept(ctx context.Context) {
	const retryPause = 50 * time.Millisecond
	for ctx.Err() == nil {
		claim := a.memory.Claim(fair.Keyless("NATS"))
		err := claim.Await(ctx, fair.Small, agentConnMemory)
		var agent net.Conn
		if err == nil {
			agent, err = a.listener.Accept()
		}
		if err != nil {
			claim.Release()
			time.Sleep(retryPause)
			continue
		}
		go (&agentConn{AgentServer: a, agent: agent, claim: claim}).serve(ctx)
	}
}

// URL is where agents connect.
func (a *AgentServer) URL() string {
	if a.secure != nil {
		return "tls://" + a.listener.Addr().String()
	}
	return "nats://" + a.listener.Addr().String()
}

// Close ends every connection.
func (a *AgentServer) Close() {
	_ = a.listener.Close()
	a.conn.Close()
	natsd.Stop(a.server)
	a.stop()
}

// Check admits a connection whose token is a key's secret, and confines it to that key's two subjects.
func (a *AgentServer) Check(client server.ClientAuthentication) bool {
	token := client.GetOpts().Token
	if subtle.ConstantTimeCompare([]byte(token), []byte(a.token)) == 1 {
		return true
	}
	handler := a.handler.Load()
	if handler == nil || client.Kind() != server.CLIENT {
		return false
	}
	key, err := handler.authenticate(token)
	if err != nil {
		return false
	}
	keyID, answers := key.KeyID, api.DecisionsSubject(key.KeyID)
	client.RegisterUser(&server.User{Username: keyID, Permissions: &server.Permissions{
		Publish:   &server.SubjectPermission{Allow: []string{api.IntentsSubject(keyID)}},
		Subscribe: &server.SubjectPermission{Allow: []string{answers, answers + ".>"}},
	}})
	a.keys.Store(client.GetID(), key)
	return true
}

// keyOf returns nil for a connection that has shown no key.
func (a *AgentServer) keyOf(clientID uint64) *catalog.Key {
	found, _ := a.keys.Load(clientID)
	key, _ := found.(*catalog.Key)
	return key
}

// drop closes the connections of keys that have ended.
func (a *AgentServer) drop(hasEnded func(keyID string) bool) {
	for id := range a.keys.Range {
		clientID, _ := id.(uint64)
		if key := a.keyOf(clientID); a.server.GetClient(clientID) == nil || (key != nil && hasEnded(key.KeyID)) {
			_ = a.server.DisconnectClientByID(clientID) // it fails only if the connection has gone
			a.keys.Delete(id)
		}
	}
}
