package runner

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/journal"
)

const (
	// MaxUncommitted bounds the events that are decided and not yet durable. Past it, commands are refused.
	MaxUncommitted = 20_000
	// tick is how often timers are looked at while the log is quiet.
	tick = 50 * time.Millisecond
)

// life is one build of a service's state, from an empty one to the first failure.
type life[S State] struct {
	config  Config[S]
	journal *journal.Journal
	chain   events.Chain
	wake    chan struct{}
	fail    context.CancelCauseFunc

	mu      sync.Mutex
	state   S
	writer  Writer // state, or nil if it writes nothing
	live    bool   // the replay is over
	ended   bool
	readTo  uint64
	latest  time.Time // of all that was read or decided
	waiters []*waiter

	head             head
	unobserved       []events.Hash // commits sent by this life, that it has not read back yet
	pending          []events.Event
	decided, durable uint64 // counts of events
}

// head is the last commit on the service's subject.
type head struct {
	position uint64
	hash     events.Hash
}

func newLife[S State](config Config[S], log *journal.Journal) *life[S] {
	l := &life[S]{config: config, journal: log, state: config.New(), wake: make(chan struct{}, 1)}
	l.writer, _ = any(l.state).(Writer)
	return l
}

// run replays the log, calls onLive, and goes on until something fails.
func (l *life[S]) run(ctx context.Context, onLive func()) error {
	ctx, l.fail = context.WithCancelCause(ctx)
	defer l.fail(nil)
	defer l.end()

	last, err := l.journal.Last(ctx, l.config.Follows)
	if err != nil {
		return fmt.Errorf("find the end of the log: %w", err)
	}
	if err := l.journal.Read(ctx, l.config.Follows, 1, last, l.observe); err != nil {
		return err
	}
	l.live = true
	onLive()

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return l.journal.Read(ctx, l.config.Follows, last+1, journal.Forever, l.observe) })
	if l.writer != nil {
		group.Go(func() error { return l.write(ctx) })
	}
	return group.Wait()
}

// now is the log's clock: in whole milliseconds, as events store it, and never before anything in the log.
func (l *life[S]) now() time.Time {
	l.advance(l.config.Clock().UTC().Truncate(time.Millisecond))
	return l.latest
}

func (l *life[S]) advance(to time.Time) {
	if to.After(l.latest) {
		l.latest = to
	}
}

func (l *life[S]) observe(commit *events.Commit) error {
	if err := l.chain.Add(commit); err != nil {
		return err
	}
	if _, err := commit.Events(); err != nil { // decoded here, so that the lock is not held for it
		return damage(commit, err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.writer != nil && commit.Subject == l.config.Service.Subject() {
		if err := l.observeOwn(commit); err != nil {
			return err
		}
	}
	if err := l.state.Observe(commit); err != nil {
		l.ended = true
		return damage(commit, err)
	}
	l.readTo = commit.Position
	l.advance(commit.Time)
	l.emitDue()
	l.release()
	return nil
}

// damage places a failure at a commit, unless it knows its place better.
func damage(commit *events.Commit, err error) error {
	if placed, ok := errors.AsType[*events.Damage](err); ok {
		return placed
	}
	return &events.Damage{Position: commit.Position, Cause: err.Error()}
}

// observeOwn applies a commit on the service's subject, unless this life wrote it and so already has.
func (l *life[S]) observeOwn(commit *events.Commit) error {
	if len(l.unobserved) > 0 && l.unobserved[0] == commit.Hash {
		l.unobserved = l.unobserved[1:]
		return nil
	}
	if l.decided > l.durable {
		l.ended = true
		return journal.ErrFenced
	}
	if err := commit.Each(l.writer.Apply); err != nil {
		l.ended = true
		return damage(commit, err)
	}
	l.head = head{commit.Position, commit.Hash}
	return nil
}
