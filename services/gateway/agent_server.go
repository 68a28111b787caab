package gateway

import (
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/catalog"
	"github.com/remit-gateway/remit/internal/natsd"
)

const (
	// MaxAgentConnections bounds the agents that are connected over NATS.
	MaxAgentConnections = 20_000
	// MaxAgentSubscriptions bounds each one's subscriptions.
	MaxAgentSubscriptions = 1000
)

// AgentServer is the NATS server that agents connect to. It is not the one that holds the log and has no link to it,
// so no subject, reply subject or permission can lead there. It has no JetStream, so nothing sent to it reaches a disk.
type AgentServer struct {
	server *server.Server
	conn   *nats.Conn
	token  string

	// authenticate is nil until the gateway has replayed the registry.
	authenticate atomic.Pointer[func(secret string) (*catalog.Key, error)]
	keyIDs       sync.Map // by the id of the connection
}

// ListenForAgents starts the server, which admits nobody until a gateway runs with it. With nil for secure, it speaks no TLS.
func ListenForAgents(address string, secure *tls.Config) (*AgentServer, error) {
	host, portText, err := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil {
		return nil, fmt.Errorf("%q is not host:port", address)
	}
	agents := &AgentServer{token: rand.Text()}
	options := &server.Options{
		ServerName: "remit-gateway", Host: host, Port: int(port), CustomClientAuthentication: agents, NoSystemAccount: true, TLSConfig: secure,
		// A message just over the limit gets an answer that says so; a far larger one closes its connection.
		MaxPayload: 2 * MaxBodyBytes, MaxConn: MaxAgentConnections, MaxSubs: MaxAgentSubscriptions,
	}
	if port == 0 {
		options.Port = server.RANDOM_PORT
	}
	if agents.server, err = natsd.Start(options); err != nil {
		return nil, err
	}
	if agents.conn, err = natsd.Connect(agents.server, nats.Token(agents.token)); err != nil {
		natsd.Stop(agents.server)
		return nil, err
	}
	return agents, nil
}

// URL is where agents connect.
func (a *AgentServer) URL() string {
	scheme, _, _ := strings.Cut(a.server.ClientURL(), "://")
	return scheme + "://" + a.server.Addr().String()
}

// Close ends every connection.
func (a *AgentServer) Close() {
	a.conn.Close()
	natsd.Stop(a.server)
}

// Check admits a connection whose token is a key's secret, and confines it to that key's two subjects.
func (a *AgentServer) Check(client server.ClientAuthentication) bool {
	token := client.GetOpts().Token
	if subtle.ConstantTimeCompare([]byte(token), []byte(a.token)) == 1 {
		return true
	}
	authenticate := a.authenticate.Load()
	if authenticate == nil || client.Kind() != server.CLIENT {
		return false
	}
	key, err := (*authenticate)(token)
	if err != nil {
		return false
	}
	keyID, answers := key.KeyID, api.DecisionsSubject(key.KeyID)
	client.RegisterUser(&server.User{Username: keyID, Permissions: &server.Permissions{
		Publish:   &server.SubjectPermission{Allow: []string{api.IntentsSubject(keyID)}},
		Subscribe: &server.SubjectPermission{Allow: []string{answers, answers + ".>"}},
	}})
	a.keyIDs.Store(client.GetID(), keyID)
	return true
}

// drop closes the connections of keys that have ended.
func (a *AgentServer) drop(hasEnded func(keyID string) bool) {
	for key, value := range a.keyIDs.Range {
		connection, _ := key.(uint64)
		if keyID, _ := value.(string); a.server.GetClient(connection) == nil || hasEnded(keyID) {
			_ = a.server.DisconnectClientByID(connection) // it fails only if the connection has gone
			a.keyIDs.Delete(key)
		}
	}
}
