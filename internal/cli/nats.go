package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// clusterPatience is how long a start waits for outside servers, which may be starting too, or electing a leader.
	clusterPatience = time.Minute
	// A server that is silent for about missedPings times pingInterval is left for another.
	pingInterval, missedPings = time.Second, 3
)

// reachNATS connects, and tries some first work until the servers are there to do it.
func (p *process) reachNATS(ctx context.Context, first func(context.Context, *nats.Conn) error) (conn *nats.Conn, err error) {
	const attemptTimeout = 4 * time.Second
	var warn sync.Once
	err = backoff.RetryNotify(func() (err error) {
		if conn == nil {
			conn, err = p.connectNATS()
		}
		if err == nil {
			attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
			defer cancel()
			err = first(attempt, conn)
		}
		if err != nil && (!isPassing(err) || (conn == nil && !p.waitsForNATS)) {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(100*time.Millisecond), backoff.WithMaxInterval(500*time.Millisecond), backoff.WithMaxElapsedTime(clusterPatience)), ctx),
		func(err error, _ time.Duration) { warn.Do(func() { slog.Warn("waiting for NATS", "cause", err) }) })
	return conn, err
}

func isPassing(err error) bool {
	const codeNoPeers jetstream.ErrorCode = 10005
	if refusal, refused := errors.AsType[*jetstream.APIError](err); refused {
		return refusal.Code == http.StatusServiceUnavailable || refusal.ErrorCode == codeNoPeers
	}
	network, _ := errors.AsType[*net.OpError](err)
	return (network != nil && network.Op != "remote error") || slices.ContainsFunc([]error{
		context.DeadlineExceeded, io.EOF, nats.ErrNoServers, nats.ErrNoResponders, nats.ErrTimeout, nats.ErrReconnectBufExceeded,
	}, func(passing error) bool { return errors.Is(err, passing) })
}

// connectNATS starts the embedded server, unless there is an outside one.
func (p *process) connectNATS() (conn *nats.Conn, err error) {
	options := []nats.Option{
		nats.Name(p.name()), nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond),
		nats.ReconnectBufSize(-1), // a command that was given up on must not be sent later
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { slog.Warn("NATS reports an error", "cause", err) }),
	}
	if p.NATSURL == "" {
		conn, err = p.startNATS(options)
	} else {
		conn, err = p.dialNATS(options)
	}
	if err == nil {
		p.onClose(conn.Close)
	}
	return conn, err
}

func (p *process) dialNATS(options []nats.Option) (*nats.Conn, error) {
	options = append(options, nats.PingInterval(pingInterval), nats.MaxPingsOutstanding(missedPings), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectJitter(100*time.Millisecond, 100*time.Millisecond), nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { slog.Warn("the connection to NATS is lost", "cause", err) }),
		nats.ReconnectHandler(func(conn *nats.Conn) { slog.Info("NATS is reached again", "server", conn.ConnectedServerName()) }))
	if strings.Contains(p.NATSURL, "tls://") {
		options = append(options, nats.Secure(p.tls.Client))
	}
	if p.only != "" {
		options = append(options, nats.CustomInboxPrefix("_INBOX_"+string(p.only))) // so that no other service may read its replies
	}
	if p.NATSCredentials != "" {
		options = append(options, nats.UserCredentials(p.NATSCredentials))
	}
	conn, err := nats.Connect(p.NATSURL, options...)
	if malformed, ok := errors.AsType[*url.Error](err); ok {
		err = malformed.Err // without the URL, which may hold a password
	}
	if err != nil {
		return nil, fmt.Errorf("connect to the NATS server of nats_url: %w", err)
	}
	return conn, nil
}
