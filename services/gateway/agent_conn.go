package gateway

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/transport/fair"
	"github.com/remit-gateway/remit/internal/transport/web"
)

const (
	// These estimate memory. A subscription's is that of a subject with maxSubjectTokens.
	agentConnMemory, subscriptionMemory, agentMessageMemory = 80 << 10, 12 << 10, 16 << 10

	handshakeTimeout = 2 * time.Second
	// An agent that takes in nothing for stallTime is counted with all the answers that may pile up for it.
	stallTime = 100 * time.Millisecond
)

// agentConn relays between an agent and the NATS server, except for the messages that the agent publishes. The server would read
// those as fast as any number of connections send them. Here one is read only once its tenant has the memory, and until then TCP holds the agent back.
type agentConn struct {
	*AgentServer
	agent, toServer net.Conn
	fromAgent       *bufio.Reader
	clientID        uint64
	// claim is the connection's own memory, with that of its subscriptions. It is a keyless one until key is set.
	claim         *fair.Claim
	key           *catalog.Key
	subscriptions int
}

func (c *agentConn) serve(ctx context.Context) {
	defer func() { c.claim.Release() }()
	defer c.agent.Close()
	var err error
	if c.toServer, err = c.server.InProcessConn(); err != nil {
		return
	}
	defer c.toServer.Close()
	fromServer := bufio.NewReader(c.toServer)
	if c.greet(fromServer) != nil {
		return
	}
	defer c.keys.Delete(c.clientID)

	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		defer c.agent.Close()
		_, _ = fromServer.WriteTo(&answerRelay{conn: c})
	}()
	c.fromAgent = bufio.NewReaderSize(c.agent, server.MAX_CONTROL_LINE_SIZE)
	for err == nil {
		err = c.relayLine(ctx)
	}
	if _, refused := errors.AsType[*api.Problem](err); refused || errors.Is(err, errBadPublish) || errors.Is(err, errMaxPayload) {
		_ = c.agent.SetWriteDeadline(time.Now().Add(time.Second))
		_, _ = fmt.Fprintf(c.agent, "-ERR '%s'\r\n", err)
	} else if errors.Is(err, io.ErrClosedPipe) { // the server has closed the connection, and its reason is on the way
		<-ctx.Done()
	}
}

// greet passes on the server's INFO, after which a NATS client starts TLS if that says so.
func (c *agentConn) greet(fromServer *bufio.Reader) error {
	line, err := fromServer.ReadSlice('\n')
	var info server.Info
	if err := errors.Join(err, json.Unmarshal(bytes.TrimPrefix(line, []byte("INFO")), &info)); err != nil {
		return err
	}
	c.clientID, info.TLSRequired = info.CID, c.secure != nil
	encoded, _ := json.Marshal(&info)
	_ = c.agent.SetDeadline(time.Now().Add(handshakeTimeout))
	if _, err = fmt.Fprintf(c.agent, "INFO %s\r\n", encoded); err == nil && c.secure != nil {
		secured := tls.Server(c.agent, c.secure)
		c.agent, err = secured, secured.Handshake()
	}
	return errors.Join(err, c.agent.SetDeadline(time.Time{}))
}

func (c *agentConn) relayLine(ctx context.Context) error {
	line, err := c.fromAgent.ReadSlice('\n')
	if err != nil {
		return err
	}
	if published, err := parsePublish(line); err != nil {
		return err
	} else if published != nil {
		return c.receive(ctx, published)
	}
	if _, err := c.toServer.Write(line); err != nil {
		return err
	}
	switch {
	case hasVerb(line, "CONNECT"):
		return c.countForTenant()
	case hasVerb(line, "SUB"), hasVerb(line, "UNSUB"):
		return c.countSubscriptions()
	default:
		return nil
	}
}

// awaitServer returns once the server has handled all earlier lines. The pipe to it has no buffer, so a write ends when it reads again.
func (c *agentConn) awaitServer() error {
	_, err := c.toServer.Write([]byte("PONG\r\n"))
	return err
}

// countForTenant moves the connection's memory to the tenant whose key the server has accepted.
func (c *agentConn) countForTenant() error {
	if err := c.awaitServer(); err != nil {
		return err
	}
	key := c.keyOf(c.clientID)
	if key == nil {
		return catalog.ErrBadKey
	}
	c.claim.Release()
	c.key, c.claim, c.subscriptions = key, c.memory.Claim(fair.Tenant(key.Tenant)), 0
	return c.claim.TryGrow(agentConnMemory)
}

func (c *agentConn) countSubscriptions() error {
	found, err := c.server.Connz(&server.ConnzOptions{CID: c.clientID})
	if err != nil || len(found.Conns) == 0 {
		return err
	}
	before := c.subscriptions
	c.subscriptions = int(found.Conns[0].NumSubs)
	return c.claim.TryGrow(subscriptionMemory * (c.subscriptions - before))
}

// receive takes a message for the gateway. The server gets an empty one in its place, so that it acknowledges it, or refuses its subject.
func (c *agentConn) receive(ctx context.Context, published *publish) error {
	if _, err := fmt.Fprintf(c.toServer, "PUB %s 0\r\n\r\n", published.subject); err != nil {
		return err
	}
	if c.key == nil {
		return io.ErrClosedPipe // as the server does at anything but a CONNECT
	}
	const lineEnd = len("\r\n")
	source := web.PaceReader(c.fromAgent, c.agent.SetReadDeadline)
	defer c.agent.SetReadDeadline(time.Time{}) //nolint:errcheck // the next read would fail too
	if published.subject != api.IntentsSubject(c.key.KeyID) {
		_, err := io.CopyN(io.Discard, source, int64(published.size+lineEnd))
		return err
	}
	claim := c.memory.Claim(fair.Tenant(c.key.Tenant))
	defer claim.Release()
	if err := claim.Await(ctx, fair.Reading, agentMessageMemory+published.size); err != nil {
		return err
	}
	message := make([]byte, published.size+lineEnd)
	if _, err := io.ReadFull(source, message); err != nil {
		return err
	}
	c.handler.Load().receive(&agentMessage{key: c.key, reply: published.reply, data: message[published.headerSize:published.size], claim: claim})
	return nil
}

// answerRelay writes to an agent. While that is slow, the server keeps up to maxAgentPendingBytes for it, which then count for its tenant.
type answerRelay struct{ conn *agentConn }

func (r *answerRelay) Write(data []byte) (int, error) {
	c := r.conn
	written := make(chan struct{})
	defer close(written)
	defer time.AfterFunc(stallTime, func() {
		if key := c.keyOf(c.clientID); key != nil {
			claim := c.memory.Claim(fair.Tenant(key.Tenant))
			defer claim.Release()
			if claim.TryGrow(maxAgentPendingBytes) != nil {
				_ = c.toServer.Close()
			}
			<-written
		}
	}).Stop()
	_ = c.agent.SetWriteDeadline(time.Now().Add(server.DEFAULT_FLUSH_DEADLINE))
	return c.agent.Write(data)
}
