package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	// earlyRenewalTimeout limits a renewal while the old secret is still valid, because a call is waiting for it.
	earlyRenewalTimeout = 3 * time.Second
	// renewalPause is the least time between a failed renewal and the next one that no call depends on.
	renewalPause = 5 * time.Second
	// renewalCheckInterval is how often KeepRenewed looks at the secret. One long timer would not do, because timers
	// stand still while a machine sleeps.
	renewalCheckInterval = 250 * time.Millisecond
)

// ErrNoSecret means that a client had no valid secret and could not get one, so Remit has not acted on the request. The
// error that wraps it also wraps the cause.
var ErrNoSecret = errors.New("cannot get a key")

// Lease is a short-lived secret.
type Lease struct {
	Secret string
	// Lifetime is how long the secret is valid, counted from when it was asked for.
	Lifetime time.Duration
}

// Renewer gets a new secret. previous is the secret that is about to expire or that Remit has refused, or "" at first. A
// client never has two calls of its Renewer in progress.
type Renewer func(ctx context.Context, previous string) (Lease, error)

// NewWithRenewer returns a client that gets its secrets from renew, as [NewWithToken] describes. It is for secrets that
// come from elsewhere than a token exchange, such as an OAuth refresh token.
func NewWithRenewer(address string, renew Renewer) *Client {
	c := New(address, "")
	c.renewing = newRenewingSecret(renew)
	return c
}

// CurrentSecret returns a secret of the client's key, and first renews it if that is due. Ask again for each use, or
// send requests through [Client.Transport].
func (c *Client) CurrentSecret(ctx context.Context) (string, error) {
	if c.renewing == nil {
		return *c.secret, nil
	}
	return c.renewing.get(ctx)
}

// KeepRenewed renews the client's secret in the background until stop is called or the context ends. A client otherwise
// renews only when it is used, and the keys that it has delegated do not work while its own has lapsed. [Client.Delegate]
// calls this itself. For a client with a fixed secret it does nothing.
//
// onChange may be nil. It is called with nil for each new secret, and with the error each time that there is no valid one.
func (c *Client) KeepRenewed(ctx context.Context, onChange func(error)) (stop func()) {
	if c.renewing == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { c.renewing.keep(ctx, onChange) })
	return func() {
		cancel()
		running.Wait()
	}
}

// renewingSecret holds a client's short-lived secret.
type renewingSecret struct {
	renew Renewer
	// turn is full while a renewal is in progress. Unlike a mutex, it can be waited for with a context.
	turn chan struct{}

	mu    sync.Mutex
	state secretState
}

// secretState is the outcome of the renewals so far.
type secretState struct {
	Lease
	askedAt time.Time
	// renewals counts those that have ended. failure and failedAt are set if the last one failed.
	renewals int
	failure  error
	failedAt time.Time
}

func newRenewingSecret(renew Renewer) *renewingSecret {
	return &renewingSecret{renew: renew, turn: make(chan struct{}, 1)}
}

// age takes the greater of two readings: the monotonic clock stands still while the machine sleeps, and the wall clock
// can be set back. Neither is compared with Remit's clock.
func (s secretState) age() time.Duration {
	return max(time.Since(s.askedAt), time.Since(s.askedAt.Round(0)))
}

func (s secretState) isValid() bool { return s.age() < s.Lifetime }

// isDue reports whether to renew a valid secret: in the last third of its life, unless that has just failed.
func (s secretState) isDue() bool {
	return s.age() >= s.Lifetime/3*2 && time.Since(s.failedAt) >= renewalPause
}

func (r *renewingSecret) read() secretState {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state
}

// get returns a valid secret. While the old one is valid, only one caller waits for a renewal, and none fails with it.
func (r *renewingSecret) get(ctx context.Context) (string, error) {
	seen := r.read()
	if seen.isValid() && seen.isDue() {
		select {
		case r.turn <- struct{}{}:
			seen = r.renewInTurn(ctx, seen, earlyRenewalTimeout)
		default:
		}
	}
	if seen.isValid() {
		return seen.Secret, nil
	}

	select {
	case r.turn <- struct{}{}:
	case <-ctx.Done():
		return "", fmt.Errorf("%w: %w", ErrNoSecret, ctx.Err())
	}
	latest := r.renewInTurn(ctx, seen, attemptTimeout)
	switch {
	case latest.isValid():
		return latest.Secret, nil
	case latest.failure != nil:
		return "", fmt.Errorf("%w: %w", ErrNoSecret, latest.failure)
	default:
		return "", fmt.Errorf("%w: the new secret has expired or been refused already", ErrNoSecret)
	}
}

// renewInTurn renews the secret, and gives up the caller's turn. If another renewal has ended since the caller read the
// state, the caller shares its outcome instead.
func (r *renewingSecret) renewInTurn(ctx context.Context, seen secretState, timeout time.Duration) secretState {
	defer func() { <-r.turn }()
	if latest := r.read(); latest.renewals != seen.renewals {
		return latest
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	askedAt := time.Now()
	lease, err := r.renew(limited, seen.Secret)

	r.mu.Lock()
	defer r.mu.Unlock()
	next := r.state
	next.renewals++
	if err == nil {
		next = secretState{Lease: lease, askedAt: askedAt, renewals: next.renewals}
	} else {
		next.failure, next.failedAt = err, time.Now()
	}
	if err != nil && ctx.Err() != nil {
		r.state.failedAt = next.failedAt // Those who wait do not share one caller's cancellation.
		return next
	}
	r.state = next
	return next
}

// discard ends the use of a secret that Remit has refused, unless it has been replaced already.
func (r *renewingSecret) discard(secret string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state.Secret == secret {
		r.state.Lifetime = 0
	}
}

// keep is the loop of KeepRenewed.
func (r *renewingSecret) keep(ctx context.Context, onChange func(error)) {
	last := r.read().Secret
	for pause := renewalCheckInterval; ; {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		secret, err := r.get(ctx)
		pause = renewalCheckInterval
		if err != nil {
			pause = renewalPause
		}
		if onChange != nil && ctx.Err() == nil && (err != nil || secret != last) {
			onChange(err)
		}
		last = secret
	}
}
