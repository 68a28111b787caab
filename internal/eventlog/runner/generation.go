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
	// MaxUncommitted limits the events that are decided and not yet durable. Past it, commands are refused.
	MaxUncommitted = 20_000
	// tick is how often timers are checked while the log is quiet.
	tick = 50 * time.Millisecond
)

var (
	errEnded = errors.New("the state has been dropped")
	// errOtherWriter means that another instance has written. Unlike after journal.ErrFenced, this instance's commit in
	// flight may be in the log.
	errOtherWriter = errors.New("another instance has written to this service's subject")
)

// generation is one build of a service's state. It starts from a snapshot or an empty state, and ends at the first
// failure.
type generation[S State] struct {
	config  Config[S]
	journal *journal.Journal
	status  *status
	wake    chan struct{}
	fail    context.CancelCauseFunc
	resumed bool   // from a snapshot
	from    uint64 // the first position after the replay
	// probedAt is the uptime at which probe began to wait for the lock, or nil if it is not waiting.
	probedAt atomic.Pointer[time.Duration]

	mu     sync.Mutex
	state  S
	writer Writer // state, or nil if it writes nothing
	cursor
	live    bool // the replay is over
	ended   bool
	unsaved int // events read since the last snapshot
	waiters []*waiter

	watch      clock.Watch
	correcting bool // a correction of the clock has been queued

	// unobserved has the hashes of the commits that this generation has sent and not yet read back.
	unobserved []events.Hash
	pending    batch
	// These count this generation's own events as they pass each stage: applied, acknowledged by NATS, and read back.
	decided, durable, readBack uint64
}

// cursor says how far a state has read the log. A snapshot stores it beside the state.
type cursor struct {
	chain    events.Chain
	readTo   uint64
	readHash events.Hash
	latest   time.Time // the latest time of any event that was read or decided
	// corrections lists all of the log's clock corrections. It does not change once the first commit has been folded.
	corrections clock.Corrections
	head        head
	// ahead counts the service's own events that the state has applied and that come after readTo in the log.
	ahead int
	// recovery names the log's last recovery. A snapshot from before a recovery may include commits that are known to
	// be lost.
	recovery string
}

// head is the last commit on the service's subject.
type head struct {
	position uint64
	hash     events.Hash
}

func (r *Runner[S]) newGeneration(status *status) *generation[S] {
	g := &generation[S]{config: r.config, journal: r.journal, status: status, state: r.config.New(), wake: make(chan struct{}, 1)}
	g.writer, _ = any(g.state).(Writer)
	g.recovery = r.journal.Recovery()
	g.watch = clock.NewWatch(r.config.Clock(), 0)
	return g
}

// build returns a generation that has read to the end of the log. If the replay finds new clock corrections, it starts
// again from an empty state, so that they apply to every commit.
func (r *Runner[S]) build(ctx context.Context, status *status) (*generation[S], error) {
	g, err := r.resume(ctx, status)
	for err == nil {
		var corrections clock.Corrections
		corrections, err = g.replay(ctx)
		if len(corrections) == len(g.corrections) {
			break
		}
		g = r.newGeneration(status)
		g.corrections = corrections
	}
	return g, err
}

// replay folds the log up to its end, and returns the log's clock corrections. After a correction that the generation
// was not built with, the state is useless, so replay stops folding and only collects further corrections.
func (g *generation[S]) replay(ctx context.Context) (corrections clock.Corrections, err error) {
	corrections = g.corrections
	last, err := g.journal.Last(ctx, g.config.Follows)
	if err != nil {
		return corrections, fmt.Errorf("find the end of the log: %w", err)
	}
	g.status.position.Store(g.readTo)
	g.from = max(last, g.readTo) + 1
	err = g.journal.Replay(ctx, g.config.Follows, g.readTo+1, last, func(commit *events.Commit) error {
		corrections, _ = corrections.With(commit)
		if len(corrections) > len(g.corrections) {
			return nil
		}
		return g.observe(commit)
	})
	return corrections, err
}

func (g *generation[S]) hasEnded() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.ended
}

// isReadBack reports whether every decided event has been read back from the log.
func (g *generation[S]) isReadBack() bool { return g.decided == g.readBack }

// observe folds one commit into the state, queues the events that have become due, and wakes the callers who wait.
func (g *generation[S]) observe(commit *events.Commit) error {
	// CheckWriter decodes the commit. That is slow, so it comes before the lock is taken.
	if err := commit.CheckWriter(); err != nil {
		return damage(commit, err)
	}
	_, corrects := g.corrections.With(commit)
	commit = g.corrections.Apply(commit)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ended {
		return errEnded
	}
	if corrects {
		g.ended = true
		return errCorrected
	}
	if err := g.chain.Add(commit); err != nil {
		return err
	}
	if g.writer != nil && commit.Subject == g.config.Service.Subject() {
		if err := g.observeOwn(commit); err != nil {
			return err
		}
	}
	if err := g.state.Observe(commit); err != nil {
		g.ended = true
		return damage(commit, err)
	}
	g.readTo, g.readHash = commit.Position, commit.Hash
	g.unsaved += len(commit.Stored)
	g.status.position.Store(commit.Position)
	g.advance(commit.Time)
	g.emitDue()
	g.wakeWaiters()
	return nil
}

// damage turns a failure to fold a commit into an *events.Damage at that commit, unless it already is one.
func damage(commit *events.Commit, err error) error {
	if placed, ok := errors.AsType[*events.Damage](err); ok {
		return placed
	}
	return &events.Damage{Position: commit.Position, Cause: err.Error()}
}

// observeOwn applies a commit on the service's own subject. If this generation wrote the commit, its events were
// applied when they were decided, and are only counted here.
func (g *generation[S]) observeOwn(commit *events.Commit) error {
	if len(g.unobserved) > 0 && g.unobserved[0] == commit.Hash {
		g.unobserved = g.unobserved[1:]
		g.ahead -= len(commit.Stored)
		g.readBack += uint64(len(commit.Stored))
		return nil
	}
	if g.decided > g.durable {
		g.ended = true
		return errOtherWriter
	}
	if err := commit.Each(func(event events.Event) error {
		if g.ahead > 0 && !g.live { // the snapshot already includes this event
			g.ahead--
			return nil
		}
		return g.writer.Apply(event)
	}); err != nil {
		g.ended = true
		return damage(commit, err)
	}
	g.head = head{commit.Position, commit.Hash}
	return nil
}
