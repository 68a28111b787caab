package app

import (
	"context"
	"crypto/x509"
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
	// natsStartTimeout is how long a start waits for external servers, which may be starting too, or electing a leader.
	natsStartTimeout = time.Minute
	// natsAttemptTimeout limits each attempt within that time.
	natsAttemptTimeout = 4 * time.Second
	// maintenanceTimeout limits each JetStream request of a backup, a restore, a recovery or a replacement of keys.
	// It allows for the deletion of a large stream, and for the election of a leader.
	maintenanceTimeout = time.Minute

	// The client moves to another server when maxMissedPings pings, sent pingInterval apart, have had no answer.
	pingInterval   = time.Second
	maxMissedPings = 3

	// codeNoPeers is JetStream's error when too few servers are up to hold a stream's replicas.
	codeNoPeers jetstream.ErrorCode = 10005
)

// connectWithRetry connects to NATS and calls setUp. It repeats setUp after a transient error, for up to
// natsStartTimeout. It repeats a failed connection only if p.waitForNATS is set.
func (p *process) connectWithRetry(ctx context.Context, setUp func(context.Context, *nats.Conn) error) (*nats.Conn, error) {
	var conn *nats.Conn
	attempt := func() (err error) {
		if conn == nil {
			conn, err = p.connectNATS()
			if err != nil {
				return err
			}
		}
		ctx, cancel := context.WithTimeout(ctx, natsAttemptTimeout)
		defer cancel()
		return setUp(ctx, conn)
	}
	retries := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(100*time.Millisecond),
		backoff.WithMaxInterval(500*time.Millisecond),
		backoff.WithMaxElapsedTime(natsStartTimeout),
	)
	var warning sync.Once
	warn := func(err error, _ time.Duration) {
		warning.Do(func() { slog.Warn("waiting for NATS", "cause", err) })
	}
	err := backoff.RetryNotify(func() error {
		err := attempt()
		mayRetry := isTransient(err) && (conn != nil || p.waitForNATS)
		if err != nil && !mayRetry {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(retries, ctx), warn)
	return conn, err
}

var transientErrors = []error{
	context.DeadlineExceeded, io.EOF, nats.ErrNoServers, nats.ErrNoResponders, nats.ErrTimeout, nats.ErrReconnectBufExceeded,
}

// isTransient reports whether err is to be expected while NATS servers start or elect a leader.
func isTransient(err error) bool {
	if apiErr, ok := errors.AsType[*jetstream.APIError](err); ok {
		return apiErr.Code == http.StatusServiceUnavailable || apiErr.ErrorCode == codeNoPeers
	}
	// A "remote error" is a TLS alert, such as a rejected certificate, which no retry would fix.
	if netErr, ok := errors.AsType[*net.OpError](err); ok && netErr.Op != "remote error" {
		return true
	}
	return slices.ContainsFunc(transientErrors, func(transient error) bool { return errors.Is(err, transient) })
}

// connectNATS connects to the servers of nats_url. Without that setting it starts the embedded server, for which the
// data folder must be locked.
func (p *process) connectNATS() (*nats.Conn, error) {
	connect := p.dialNATS
	if p.usesEmbeddedNATS() {
		connect = p.startEmbeddedNATS
	}
	conn, err := connect([]nats.Option{
		nats.Name(p.name()),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(250 * time.Millisecond),
		nats.ReconnectBufSize(-1), // a command whose sender has given up must not be sent after a reconnection
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { slog.Warn("NATS reports an error", "cause", err) }),
	})
	if err != nil {
		return nil, err
	}
	p.onClose(conn.Close)
	return conn, nil
}

// connectForMaintenance is connectNATS for the commands that work on whole streams and run no service.
func (p *process) connectForMaintenance() (jetstream.JetStream, error) {
	conn, err := p.connectNATS()
	if err != nil {
		return nil, err
	}
	return jetstream.New(conn, jetstream.WithDefaultTimeout(maintenanceTimeout))
}

func (p *process) dialNATS(options []nats.Option) (*nats.Conn, error) {
	options = append(options,
		nats.PingInterval(pingInterval),
		nats.MaxPingsOutstanding(maxMissedPings),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectJitter(100*time.Millisecond, 100*time.Millisecond),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { slog.Warn("the connection to NATS is lost", "cause", err) }),
		nats.ReconnectHandler(func(conn *nats.Conn) { slog.Info("reconnected to NATS", "server", conn.ConnectedServerName()) }),
	)
	if strings.Contains(p.NATSURL, "tls://") {
		options = append(options, nats.Secure(p.tls.Client()), func(options *nats.Options) error {
			options.RootCAsCB = func() (*x509.CertPool, error) { return p.tls.Authorities(), nil } // asked at each reconnection
			return nil
		})
	}
	if p.isOneService() {
		// With an inbox prefix for each service, the servers' permissions can keep others from reading its replies.
		options = append(options, nats.CustomInboxPrefix("_INBOX_"+string(p.onlyService)))
	}
	if p.NATSCredentials != "" {
		options = append(options, nats.UserCredentials(p.NATSCredentials))
	}
	conn, err := nats.Connect(p.NATSURL, options...)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err // leaves out the URL, which may hold a password
	}
	if err != nil {
		return nil, fmt.Errorf("connect to the NATS server of nats_url: %w", err)
	}
	return conn, nil
}
