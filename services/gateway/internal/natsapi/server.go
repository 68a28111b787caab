package natsapi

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
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/transport/fair"
	"github.com/remit-gateway/remit/internal/transport/natsd"
)

const (
	// maxConnections limits the agents that are connected.
	//remit:limit Agents over NATS | count | Connected agents
	maxConnections = 20_000
	// maxSubscriptions limits the subscriptions of one connection.
	//remit:limit Agents over NATS | count | Subscriptions of one agent
	maxSubscriptions = 1000
	// maxSubjectTokens limits the dot-separated parts of a subscription's subject.
	//remit:limit Agents over NATS | count | Parts of a subject
	maxSubjectTokens = 16
	// maxPendingBytes limits the replies that an agent has not read yet. Above it, its connection is closed.
	//remit:limit Agents over NATS | bytes | Answers that one agent has not read | Its connection is closed
	maxPendingBytes = 16 << 20

	// acceptRetryDelay is the pause after a connection could not be accepted.
	acceptRetryDelay = 50 * time.Millisecond
)

// Server is the NATS server that agents connect to. It is separate from the one that holds the log and has no link to
// it, so no subject, reply subject or permission can lead there. It has no JetStream, so no message reaches a disk.
//
// The embedded server does not listen itself. Server accepts each connection, and a conn relays it.
type Server struct {
	listener  net.Listener
	tlsConfig *tls.Config
	memory    *fair.Memory
	embedded  *server.Server
	// publisher is the gateway's own connection, on which it replies. It authenticates with publisherToken.
	publisher      *nats.Conn
	publisherToken string
	stop           context.CancelFunc

	// api is nil until a gateway runs.
	api atomic.Pointer[API]
	// keys maps the id of each authenticated connection to its credential.
	keys sync.Map
}

// credential is what a connection has authenticated with. An identity's key has many secrets, and each ends by itself.
type credential struct {
	key          *catalog.Key
	secretSHA256 string
}

// Listen starts a server, which admits no agent until an API has been started with it. It speaks TLS unless tlsConfig
// is nil.
func Listen(address string, tlsConfig *tls.Config, memory *fair.Memory) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	s := &Server{listener: listener, tlsConfig: tlsConfig, memory: memory, publisherToken: rand.Text()}
	s.embedded, err = natsd.Start(&server.Options{
		ServerName:                 "remit-gateway",
		DontListen:                 true,
		NoSystemAccount:            true,
		CustomClientAuthentication: s,
		AuthTimeout:                (2 * handshakeTimeout).Seconds(),
		MaxPayload:                 maxMessageBytes,
		MaxConn:                    maxConnections,
		MaxSubs:                    maxSubscriptions,
		MaxSubTokens:               maxSubjectTokens,
		MaxPending:                 maxPendingBytes,
		NoFastProducerStall:        true, // one slow agent must not delay the replies to all the others
	})
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	s.publisher, err = natsd.Connect(s.embedded, nats.Token(s.publisherToken))
	if err != nil {
		natsd.Stop(s.embedded)
		return nil, errors.Join(err, listener.Close())
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	go s.accept(ctx)
	return s, nil
}

// accept claims a connection's memory before it accepts the connection. So while too many have not authenticated yet,
// new ones wait in the kernel's backlog.
func (s *Server) accept(ctx context.Context) {
	for ctx.Err() == nil {
		claim := s.memory.Claim(fair.Keyless("NATS"))
		err := claim.Await(ctx, fair.Small, connMemory)
		var agent net.Conn
		if err == nil {
			agent, err = s.listener.Accept()
		}
		if err != nil {
			claim.Release()
			time.Sleep(acceptRetryDelay)
			continue
		}
		c := &conn{server: s, agent: agent, claim: claim}
		go c.serve(ctx)
	}
}

// URL returns the address that agents connect to.
func (s *Server) URL() string {
	if s.tlsConfig != nil {
		return "tls://" + s.listener.Addr().String()
	}
	return "nats://" + s.listener.Addr().String()
}

// Close stops the server, and closes every connection.
func (s *Server) Close() {
	_ = s.listener.Close()
	s.publisher.Close()
	natsd.Stop(s.embedded)
	s.stop()
}

// Check implements server.Authentication. It admits a connection whose token is an active key's secret. That connection
// may publish only to the key's subject for intents, and subscribe only to its subjects for decisions.
func (s *Server) Check(client server.ClientAuthentication) bool {
	token := client.GetOpts().Token
	if subtle.ConstantTimeCompare([]byte(token), []byte(s.publisherToken)) == 1 {
		return true
	}
	a := s.api.Load()
	if a == nil || client.Kind() != server.CLIENT {
		return false
	}
	key, err := a.registry.Authenticate(a.running, token, nil)
	if err != nil || key.Audience != api.AudienceAPI {
		return false
	}
	decisions := api.DecisionsSubject(key.KeyID)
	client.RegisterUser(&server.User{Username: key.KeyID, Permissions: &server.Permissions{
		Publish:   &server.SubjectPermission{Allow: []string{api.IntentsSubject(key.KeyID)}},
		Subscribe: &server.SubjectPermission{Allow: []string{decisions, decisions + ".>"}},
	}})
	s.keys.Store(client.GetID(), credential{key, ident.HashSecret(token)})
	return true
}

// keyOf returns a connection's key, or nil if it has not authenticated.
func (s *Server) keyOf(clientID uint64) *catalog.Key {
	found, _ := s.keys.Load(clientID)
	used, _ := found.(credential)
	return used.key
}

// disconnect closes the connections whose secrets have ended, and forgets the keys of connections that have closed.
func (s *Server) disconnect(hasEnded func(secretSHA256 string) bool) {
	for id, found := range s.keys.Range {
		clientID, _ := id.(uint64)
		used, _ := found.(credential)
		isClosed := s.embedded.GetClient(clientID) == nil
		if isClosed || hasEnded(used.secretSHA256) {
			_ = s.embedded.DisconnectClientByID(clientID) // it fails only if the connection is closed already
			s.keys.Delete(id)
		}
	}
}
