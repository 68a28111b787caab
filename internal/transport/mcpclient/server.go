package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/sync/singleflight"

	"github.com/remit-gateway/remit/internal/transport/outbound"
	"github.com/remit-gateway/remit/internal/transport/sandbox"
)

// restartDelay is the minimum time between a stdio server's failure to start and the next attempt.
const restartDelay = time.Second

// Config says how to reach a server: by starting Command if that is set, and otherwise at URL.
type Config struct {
	// URL may refer to Secrets in its path and query.
	URL string
	// Header is sent with every request.
	Header http.Header
	// OAuth, if set, is the client that gets the server's tokens. The "resource" parameter and the style of
	// authentication are filled in by this package.
	OAuth *clientcredentials.Config
	// TokenTarget keeps OAuth's TokenURL out of errors, if that is a secret.
	TokenTarget outbound.Target
	// UserTokens, if set, supplies a person's tokens instead.
	UserTokens UserTokens

	Command *Command
	// Secret is the credential that Command receives. It is removed from definitions, notifications and questions.
	Secret string
	// Secrets are filled into URL and Command, and are removed from those too, and from every result and error.
	Secrets Secrets
	// Home is the folder that is Command's home if it has KeepHome. If it is "", the home is not kept.
	Home string
	// Protected lists the paths that Command's sandbox must keep safe.
	Protected sandbox.Protected

	// MayAsk lists the client capabilities that the server may use, such as elicitation.
	MayAsk []string
	// OnlyLegacy skips the probe for the modern revision.
	OnlyLegacy bool
	// OnChange, if set, is called when the server announces a change to one of its lists.
	OnChange func()
}

// Server is a client of one MCP server. It connects on first use, and reconnects when the connection is lost. It is
// safe for concurrent use.
type Server struct {
	config     Config
	connecting singleflight.Group
	// lifetime is cancelled by Close.
	lifetime context.Context
	cancel   context.CancelFunc
	// failedAt is when connect last failed. Only connect uses it.
	failedAt time.Time

	mu   sync.Mutex
	conn *connection
}

// New returns a Server that has not connected yet.
func New(config Config) *Server {
	if config.OnChange == nil {
		config.OnChange = func() {}
	}
	s := &Server{config: config}
	s.lifetime, s.cancel = context.WithCancel(context.Background())
	return s
}

// Close ends the session or the process. The Server cannot be used afterwards.
func (s *Server) Close() {
	s.cancel()
	_, _, _ = s.connecting.Do("", func() (any, error) { return s.connect() }) // This waits for an attempt that is under way.
	if c := s.swap(nil); c != nil {
		c.close()
	}
}

func (s *Server) swap(c *connection) (previous *connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	previous = s.conn
	s.conn = c
	return previous
}

// current returns the connection, or nil if there is none or it has broken.
func (s *Server) current() *connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn != nil && s.conn.isBroken() {
		s.conn.cancel()
		s.conn = nil
	}
	return s.conn
}

// connect returns the current connection, or makes one. It must be called through s.connecting, which serializes it.
func (s *Server) connect() (*connection, error) {
	if c := s.current(); c != nil || s.lifetime.Err() != nil {
		return c, s.lifetime.Err()
	}
	if s.config.Command != nil {
		time.Sleep(restartDelay - time.Since(s.failedAt))
	}
	c, err := connect(s.lifetime, &s.config)
	if err != nil {
		s.failedAt = time.Now()
		return nil, err
	}
	s.swap(c)
	return c, nil
}

// discard closes a connection, unless another call has already replaced it.
func (s *Server) discard(c *connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn == c {
		s.conn = nil
		go c.close()
	}
}

// withConnection runs work on the connection. If that fails with errConnectionLost, the server has not processed the
// request, so work is run once more on a new connection.
func (s *Server) withConnection(ctx context.Context, work func(*connection) error) (err error) {
	for range 2 {
		c := s.current()
		if c == nil {
			c, err = doShared(ctx, &s.connecting, "", s.connect)
			if err != nil {
				return fmt.Errorf("%w: %w", ErrNotRun, err)
			}
		}
		err = work(c)
		if !errors.Is(err, errConnectionLost) {
			return err
		}
		s.discard(c)
	}
	return err
}

// List returns one of the server's lists. It may come from a cache, if that is no older than maxAge.
func (s *Server) List(ctx context.Context, kind Kind, maxAge time.Duration) (listing *Listing, err error) {
	since := time.Now().Add(-maxAge)
	err = s.withConnection(ctx, func(c *connection) (err error) {
		listing, err = c.list(ctx, kind, since)
		return err
	})
	if err == nil && listing.Incomplete != nil {
		redacted := *listing
		redacted.Incomplete = s.config.secrets().redactError(listing.Incomplete)
		listing = &redacted
	}
	return listing, s.config.secrets().redactError(err)
}

// Do makes a call, which the server runs at most once. See ErrNotRun for what an error says about whether it ran.
func (s *Server) Do(ctx context.Context, call *Call) (result json.RawMessage, err error) {
	err = s.withConnection(ctx, func(c *connection) (err error) {
		result, err = c.do(ctx, call)
		return err
	})
	return Redact(result, s.config.secrets()), s.config.secrets().redactError(err)
}

// DoIf is like Do, but first passes a list to check, and sends nothing if that returns an error. The list is from the
// same connection that the call is sent on, so a pin is checked again if the server has restarted.
func (s *Server) DoIf(
	ctx context.Context, call *Call, kind Kind, maxAge time.Duration, check func(*Listing) error,
) (result json.RawMessage, err error) {
	since := time.Now().Add(-maxAge)
	err = s.withConnection(ctx, func(c *connection) error {
		listing, err := c.list(ctx, kind, since)
		if err == nil {
			err = check(listing)
		}
		if err != nil {
			return fmt.Errorf("%w: %w", ErrNotRun, err)
		}
		result, err = c.do(ctx, call)
		return err
	})
	return Redact(result, s.config.secrets()), s.config.secrets().redactError(err)
}
