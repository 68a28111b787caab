package cloudauth

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	// fetchTimeout limits how long a call waits for credentials.
	//remit:limit Models | duration | Getting a cloud's credentials | The call gets a 503
	fetchTimeout = 15 * time.Second
	// minFetchInterval keeps failing calls from flooding a token service.
	minFetchInterval = 2 * time.Second
	// maxFetchInterval is how long credentials that last longer, or for ever, are used before the chain is asked again.
	maxFetchInterval = 5 * time.Minute
	// expiryMargin allows for a request's time on its way, and for a cloud's clock.
	expiryMargin = 30 * time.Second
)

// source caches the credentials for one audience. It makes one fetch at a time, and only when they are asked for. While
// the last ones are valid nobody waits for it, so an outage of a token service stops nothing until they expire.
type source struct {
	fetch    func(context.Context, audience) (*credentials, error)
	now      func() time.Time
	audience audience

	mu      sync.Mutex
	current *credentials
	// failure is the error of the last fetch, or nil.
	failure *Failure
	// fetchedAt is when the last fetch ended, and renewAt when the next is due.
	fetchedAt, renewAt time.Time
	// fetching is closed when the fetch in progress ends. It is nil if there is none.
	fetching chan struct{}
}

func (s *source) get(ctx context.Context) (*credentials, error) {
	s.mu.Lock()
	now := s.now()
	if s.fetching == nil && !now.Before(s.renewAt) {
		s.fetching = make(chan struct{})
		go s.renew() //nolint:gosec // other calls share the outcome, so it must outlast this one
	}
	fetching := s.fetching
	mustWait := fetching != nil && !s.current.isValidAt(now.Add(expiryMargin))
	s.mu.Unlock()

	if mustWait {
		ctx, cancel := context.WithTimeout(ctx, fetchTimeout) // some libraries ignore their context
		defer cancel()
		select {
		case <-fetching:
		case <-ctx.Done():
			return nil, &Failure{s.audience.cloud, causeTimeout}
		}
	}
	return s.latest()
}

func (s *source) latest() (*credentials, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.current.isValidAt(s.now()):
		return s.current, nil
	case s.failure != nil:
		return nil, s.failure
	default:
		return nil, &Failure{s.audience.cloud, causeExpired}
	}
}

func (c *credentials) isValidAt(at time.Time) bool {
	return c != nil && (c.expires.IsZero() || at.Before(c.expires))
}

// renew has a context of its own, because its result serves more callers than the one who started it.
func (s *source) renew() {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	fetched, err := s.fetch(ctx, s.audience)

	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.fetching)
	s.fetching = nil
	s.fetchedAt = s.now()
	if err == nil {
		s.current, s.failure = fetched, nil
		s.renewAt = s.fetchedAt.Add(renewalInterval(fetched, s.fetchedAt))
		return
	}
	failure := &Failure{s.audience.cloud, causeOf(err)}
	if s.failure == nil || *s.failure != *failure {
		slog.Warn("a cloud's credentials could not be fetched", "cloud", failure.Cloud, "cause", failure.Cause)
	}
	s.failure = failure
	s.renewAt = s.fetchedAt.Add(minFetchInterval)
}

// renewalInterval returns half of the time that credentials have left, within the bounds on fetching.
func renewalInterval(fetched *credentials, now time.Time) time.Duration {
	if fetched.expires.IsZero() {
		return maxFetchInterval
	}
	return min(max(fetched.expires.Sub(now)/2, minFetchInterval), maxFetchInterval)
}

func (s *source) renewSoon() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.renewAt = s.fetchedAt.Add(minFetchInterval)
}
