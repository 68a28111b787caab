package runner

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/clock"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
)

const (
	// MaxUncommitted bounds the events that are decided and not yet durable. Past it, commands are refused.
	MaxUncommitted = 20_000
	// tick is how often timers are looked at while the log is quiet.
	tick = 50 * time.Millisecond
)

var (
	errEnded = errors.New("the state has been dropped")
	// errOtherWriter says nothing of the commit in flight, which may be in the log.
	errOtherWriter = errors.New("another instance has written to this service's subject")
)

// life is one build of a service's state, from a snapshot or an empty one to the first failure.
type life[S State] struct {
	config   Config[S]
	journal  *journal.Journal
	standing *standing
	wake     chan struct{}
	fail     context.CancelCauseFunc
	resumed  bool   // from a snapshot
	from     uint64 // the first position after the replay
	// probedAt is the uptime since which probe has waited for the lock, or nil.
	probedAt atomic.Pointer[time.Duration]

	mu     sync.Mutex
	state  S
	writer Writer // state, or nil if it writes nothing
	place
	live    bool // the replay is over
	ended   bool
	unsaved int // events read since the last snapshot
	waiters []*waiter

	watch      clock.Watch
	correcting bool // it has decided a correction of the clock

	unobserved                 []events.Hash // commits sent by this life, that it has not read back yet
	pending                    batch
	decided, durable, readBack uint64 // counts of events
}

// place is where in the log a state stands.
type place struct {
	chain    events.Chain
	readTo   uint64
	readHash events.Hash
	latest   time.Time // of all that was read or decided
	// corrections has all those of the log. It does not change once the first commit has been folded.
	corrections clock.Corrections
	head        head
	// ahead counts the service's next events after readTo, which the state has applied already.
	ahead int
	// recovery is the log's last one. A snapshot from before a recovery may rest on commits whose loss is on record.
	recovery string
}

// head is the last commit on the service's subject.
type head struct {
	position uint64
	hash     events.Hash
}

func (r *Runner[S]) newLife(standing *standing) *life[S] {
	l := &life[S]{config: r.config, journal: r.journal, standing: standing, state: r.config.New(), wake: make(chan struct{}, 1)}
	l.writer, _ = any(l.state).(Writer)
	l.recovery = r.journal.Recovery()
	l.watch = clock.NewWatch(r.config.Clock(), 0)
	return l
}

// build returns a life that has read to the end of the log.
func (r *Runner[S]) build(ctx context.Context, standing *standing) (*life[S], error) {
	l, err := r.resume(ctx, standing)
	for err == nil {
		var corrections clock.Corrections
		if corrections, err = l.replay(ctx); len(corrections) == len(l.corrections) {
			break
		}
		l = r.newLife(standing)
		l.corrections = corrections
	}
	return l, err
}

// replay folds the log up to its end, and returns the log's corrections of the clock.
// Once it meets one that the life lacks, the state is of no use, and it only looks for more.
func (l *life[S]) replay(ctx context.Context) (corrections clock.Corrections, err error) {
	corrections = l.corrections
	last, err := l.journal.Last(ctx, l.config.Follows)
	if err != nil {
		return corrections, fmt.Errorf("find the end of the log: %w", err)
	}
	l.standing.position.Store(l.readTo)
	l.from = max(last, l.readTo) + 1
	err = l.journal.Replay(ctx, l.config.Follows, l.readTo+1, last, func(commit *events.Commit) error {
		if corrections, _ = corrections.With(commit); len(corrections) > len(l.corrections) {
			return nil
		}
		return l.observe(commit)
	})
	return corrections, err
}

func (l *life[S]) hasEnded() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ended
}

// isSettled reports whether all that has been decided has been read back from the log.
func (l *life[S]) isSettled() bool { return l.decided == l.readBack }

func (l *life[S]) observe(commit *events.Commit) error {
	if err := commit.CheckWriter(); err != nil { // decoded here, so that the lock is not held for it
		return damage(commit, err)
	}
	_, corrects := l.corrections.With(commit)
	commit = l.corrections.Apply(commit)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended {
		return errEnded
	} else if corrects {
		l.ended = true
		return errCorrected
	} else if err := l.chain.Add(commit); err != nil {
		return err
	}
	if l.writer != nil && commit.Subject == l.config.Service.Subject() {
		if err := l.observeOwn(commit); err != nil {
			return err
		}
	}
	if err := l.state.Observe(commit); err != nil {
		l.ended = true
		return damage(commit, err)
	}
	l.readTo, l.readHash, l.unsaved = commit.Position, commit.Hash, l.unsaved+len(commit.Stored)
	l.standing.position.Store(commit.Position)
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
		l.unobserved, l.ahead, l.readBack = l.unobserved[1:], l.ahead-len(commit.Stored), l.readBack+uint64(len(commit.Stored))
		return nil
	}
	if l.decided > l.durable {
		l.ended = true
		return errOtherWriter
	}
	if err := commit.Each(func(event events.Event) error {
		if l.ahead > 0 && !l.live { // before the snapshot was taken
			l.ahead--
			return nil
		}
		return l.writer.Apply(event)
	}); err != nil {
		l.ended = true
		return damage(commit, err)
	}
	l.head = head{commit.Position, commit.Hash}
	return nil
}
