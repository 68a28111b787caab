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

	"github.com/remit-gateway/remit/internal/transport/sandbox"
)

// restartPause is the least time between two tries to start a program that fails.
const restartPause = time.Second

// Config says how a server is reached: at URL, or else by Command.
type Config struct {
	URL string
	// Header is sent with every request.
	Header http.Header
	// OAuth is completed with the parameter resource, and a way to authenticate.
	OAuth *clientcredentials.Config

	Command *Command
	// Secret is the credential that the command is given.
	Secret string
	// Protected is what the command's sandbox keeps from it.
	Protected sandbox.Protected

	// MayAsk lists the capabilities of callers that the server may use.
	MayAsk []string
	// OnlyLegacy skips the modern revision.
	OnlyLegacy bool
	// OnChange is called when the server tells of a change in a list.
	OnChange func()
}

// Server is one MCP server. It connects when it is first used, and again when it must. It is safe for concurrent use.
type Server struct {
	config     Config
	connecting singleflight.Group
	life       context.Context
	end        context.CancelFunc

	mu       sync.Mutex
	link     *link
	failedAt time.Time
}

// New starts nothing yet.
func New(config Config) *Server {
	s := &Server{config: config}
	s.life, s.end = context.WithCancel(context.Background())
	return s
}

// Close ends the session, or the process, for good.
func (s *Server) Close() {
	s.end()
	_, _, _ = s.connecting.Do("", func() (any, error) { return s.connect() }) // waits for a start that is under way
	if l := s.replace(nil); l != nil {
		l.close()
	}
}

func (s *Server) replace(l *link) (earlier *link) {
	s.mu.Lock()
	defer s.mu.Unlock()
	earlier, s.link = s.link, l
	return earlier
}

func (s *Server) current() *link {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.link != nil && s.link.isBroken() {
		s.link.end()
		s.link = nil
	}
	return s.link
}

// connect never runs twice at once.
func (s *Server) connect() (*link, error) {
	if l := s.current(); l != nil || s.life.Err() != nil {
		return l, s.life.Err()
	}
	if s.config.Command != nil {
		time.Sleep(restartPause - time.Since(s.failedAt))
	}
	l, err := connect(s.life, &s.config)
	if err != nil {
		s.failedAt = time.Now()
		return nil, err
	}
	s.replace(l)
	return l, nil
}

// use runs work on the link, and once more on a new one if the server has turned it away unread.
func (s *Server) use(ctx context.Context, work func(*link) error) (err error) {
	for range 2 {
		l := s.current()
		if l == nil {
			if l, err = shared(ctx, &s.connecting, "", s.connect); err != nil {
				return fmt.Errorf("%w: %w", ErrNotRun, err)
			}
		}
		if err = work(l); !errors.Is(err, errLinkLost) {
			break
		}
		s.mu.Lock()
		if s.link == l {
			s.link = nil
			go l.close()
		}
		s.mu.Unlock()
	}
	return err
}

// List returns a list that the server was asked for no longer ago than maxAge.
func (s *Server) List(ctx context.Context, kind Kind, maxAge time.Duration) (listing *Listing, err error) {
	since := time.Now().Add(-maxAge)
	err = s.use(ctx, func(l *link) (err error) {
		listing, err = l.list(ctx, kind, since)
		return err
	})
	return listing, err
}

// Do makes a call at most once.
func (s *Server) Do(ctx context.Context, call *Call) (result json.RawMessage, err error) {
	err = s.use(ctx, func(l *link) (err error) {
		result, err = l.do(ctx, call)
		return err
	})
	return result, err
}

// DoIf is Do, if check accepts the list of the very connection on which the call would be sent.
func (s *Server) DoIf(ctx context.Context, call *Call, kind Kind, maxAge time.Duration, check func(*Listing) error) (result json.RawMessage, err error) {
	since := time.Now().Add(-maxAge)
	err = s.use(ctx, func(l *link) error {
		listing, err := l.list(ctx, kind, since)
		if err == nil {
			err = check(listing)
		}
		if err != nil {
			return fmt.Errorf("%w: %w", ErrNotRun, err)
		}
		result, err = l.do(ctx, call)
		return err
	})
	return result, err
}
