package natsapi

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
	// connMemory estimates the memory of a connection's buffers and goroutines.
	connMemory = 80 << 10
	// subscriptionMemory estimates the memory of a subscription whose subject has maxSubjectTokens.
	subscriptionMemory = 12 << 10
	// messageMemory estimates the memory of handling a message, without its bytes.
	messageMemory = 16 << 10

	// handshakeTimeout limits sending INFO and the TLS handshake together.
	handshakeTimeout = 2 * time.Second
	// errorWriteTimeout limits sending the last error before a connection is closed.
	errorWriteTimeout = time.Second
	// slowWriteThreshold is how long a write to an agent may block before the agent counts as a slow reader.
	slowWriteThreshold = 100 * time.Millisecond
)

// conn relays the NATS client protocol between an agent and the embedded server, but takes out the messages that the
// agent publishes. The server would read those as fast as any number of connections can send them. A conn reads a
// message only once its tenant has the memory for it, and until then TCP's flow control holds the agent back.
type conn struct {
	server *Server
	// agent is the network connection, and fromAgent buffers reads from it.
	agent     net.Conn
	fromAgent *bufio.Reader
	// pipe is the in-process connection to the embedded server, which knows it by clientID.
	pipe     net.Conn
	clientID uint64

	// key is nil until the agent has authenticated.
	key *catalog.Key
	// claim is the memory of the connection and its subscriptions. It moves to the tenant's share once key is set.
	claim         *fair.Claim
	subscriptions int
}

// serve relays in both directions until either side closes the connection, or the agent breaks a rule.
func (c *conn) serve(ctx context.Context) {
	defer func() { c.claim.Release() }() // claimForTenant replaces the claim
	defer c.agent.Close()
	var err error
	c.pipe, err = c.server.embedded.InProcessConn()
	if err != nil {
		return
	}
	defer c.pipe.Close()
	fromServer := bufio.NewReader(c.pipe)
	if c.handshake(fromServer) != nil {
		return
	}
	defer c.server.keys.Delete(c.clientID)

	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		defer c.agent.Close()
		_, _ = fromServer.WriteTo(agentWriter{c})
	}()
	c.fromAgent = bufio.NewReaderSize(c.agent, server.MAX_CONTROL_LINE_SIZE)
	for err == nil {
		err = c.relayLine(ctx)
	}

	_, isProblem := errors.AsType[*api.Problem](err)
	_, isProtocolError := errors.AsType[protocolError](err)
	switch {
	case isProblem, isProtocolError:
		_ = c.agent.SetWriteDeadline(time.Now().Add(errorWriteTimeout))
		_, _ = fmt.Fprintf(c.agent, "-ERR '%s'\r\n", err)
	case errors.Is(err, io.ErrClosedPipe):
		<-ctx.Done() // the server has closed the connection, and its reason is still being relayed to the agent
	}
}

// handshake relays the server's INFO line, and then starts TLS if that is configured. A NATS client reads INFO in plain
// text, and starts TLS only if the line requires it.
func (c *conn) handshake(fromServer *bufio.Reader) error {
	line, err := fromServer.ReadSlice('\n')
	if err != nil {
		return err
	}
	var info server.Info
	if err := json.Unmarshal(bytes.TrimPrefix(line, []byte("INFO")), &info); err != nil {
		return err
	}
	c.clientID = info.CID
	info.TLSRequired = c.server.tlsConfig != nil
	encoded, _ := json.Marshal(&info)

	_ = c.agent.SetDeadline(time.Now().Add(handshakeTimeout))
	if _, err := fmt.Fprintf(c.agent, "INFO %s\r\n", encoded); err != nil {
		return err
	}
	if info.TLSRequired {
		secured := tls.Server(c.agent, c.server.tlsConfig)
		c.agent = secured
		if err := secured.Handshake(); err != nil {
			return err
		}
	}
	return c.agent.SetDeadline(time.Time{})
}

// relayLine reads one control line from the agent. It passes on any line but a publish.
func (c *conn) relayLine(ctx context.Context) error {
	line, err := c.fromAgent.ReadSlice('\n')
	if err != nil {
		return err
	}
	publish, err := parsePublish(line)
	if err != nil {
		return err
	}
	if publish != nil {
		return c.readMessage(ctx, publish)
	}
	if _, err := c.pipe.Write(line); err != nil {
		return err
	}
	switch {
	case hasVerb(line, "CONNECT"):
		return c.claimForTenant()
	case hasVerb(line, "SUB"), hasVerb(line, "UNSUB"):
		return c.claimSubscriptions()
	default:
		return nil
	}
}

// readMessage reads a published message, and gives it to the API. The server gets an empty message on the same subject,
// so that it still acknowledges the publish, or reports that the subject is not permitted.
func (c *conn) readMessage(ctx context.Context, publish *publishLine) error {
	if _, err := fmt.Fprintf(c.pipe, "PUB %s 0\r\n\r\n", publish.subject); err != nil {
		return err
	}
	if c.key == nil {
		return io.ErrClosedPipe // the server closes a connection that does not start with CONNECT
	}
	source := web.PaceReader(c.fromAgent, c.agent.SetReadDeadline)
	defer c.agent.SetReadDeadline(time.Time{}) //nolint:errcheck // the next read would fail too
	sizeWithLineEnd := publish.size + len("\r\n")
	if publish.subject != api.IntentsSubject(c.key.KeyID) {
		_, err := io.CopyN(io.Discard, source, int64(sizeWithLineEnd))
		return err
	}

	claim := c.server.memory.Claim(fair.Tenant(c.key.Tenant))
	defer claim.Release()
	if err := claim.Await(ctx, fair.Reading, messageMemory+publish.size); err != nil {
		return err
	}
	raw := make([]byte, sizeWithLineEnd)
	if _, err := io.ReadFull(source, raw); err != nil {
		return err
	}
	c.server.api.Load().receive(&delivery{key: c.key, replyTo: publish.replyTo, data: raw[publish.headerSize:publish.size], claim: claim})
	return nil
}

// claimForTenant follows a CONNECT. It moves the connection's memory to the tenant whose key the server has accepted.
func (c *conn) claimForTenant() error {
	// The pipe has no buffer, so this write returns only when the server reads again, which is after it has handled
	// the CONNECT. The PONG itself has no effect.
	if _, err := c.pipe.Write([]byte("PONG\r\n")); err != nil {
		return err
	}
	key := c.server.keyOf(c.clientID)
	if key == nil {
		return catalog.ErrBadKey
	}
	c.key = key
	c.claim.Release()
	c.claim = c.server.memory.Claim(fair.Tenant(key.Tenant))
	c.subscriptions = 0
	return c.claim.TryGrow(connMemory)
}

// claimSubscriptions follows a SUB or an UNSUB. It adjusts the claim to the subscriptions that the server has counted.
func (c *conn) claimSubscriptions() error {
	found, err := c.server.embedded.Connz(&server.ConnzOptions{CID: c.clientID})
	if err != nil || len(found.Conns) == 0 {
		return err
	}
	before := c.subscriptions
	c.subscriptions = int(found.Conns[0].NumSubs)
	return c.claim.TryGrow(subscriptionMemory * (c.subscriptions - before))
}

// agentWriter writes the server's output to the agent. While a write is blocked, the server buffers up to
// maxPendingBytes for the connection. So a slow write counts that much against the tenant's memory, and closes the
// connection if the tenant does not have it.
type agentWriter struct{ conn *conn }

func (w agentWriter) Write(data []byte) (int, error) {
	c := w.conn
	written := make(chan struct{})
	defer close(written)
	slow := time.AfterFunc(slowWriteThreshold, func() { c.claimPendingUntil(written) })
	defer slow.Stop()
	_ = c.agent.SetWriteDeadline(time.Now().Add(server.DEFAULT_FLUSH_DEADLINE))
	return c.agent.Write(data)
}

// claimPendingUntil runs beside the goroutine that reads from the agent, so it must not use c.key or c.claim.
func (c *conn) claimPendingUntil(written <-chan struct{}) {
	key := c.server.keyOf(c.clientID)
	if key == nil {
		return
	}
	claim := c.server.memory.Claim(fair.Tenant(key.Tenant))
	defer claim.Release()
	if claim.TryGrow(maxPendingBytes) != nil {
		_ = c.pipe.Close()
	}
	<-written
}
