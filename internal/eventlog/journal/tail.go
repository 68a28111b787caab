package journal

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/remit-gateway/remit/events"
)

const (
	// tailBytes limits the commits that a tail keeps. A follower that is further behind reads from the stream.
	tailBytes = 4 << 20
	// readBytes is how much a tail keeps of commits that every follower has read. A commit that was written in this
	// process arrives a second time from NATS, and need not be parsed again.
	readBytes = 256 << 10
	// maxEarly limits the commits that wait for an earlier one to arrive.
	maxEarly = 64
)

// tail holds the newest commits for all the readers in this process that follow the log, so that each commit is fetched
// and decoded once. A commit written in this process enters the tail as soon as NATS acknowledges it. A nil tail is
// empty.
type tail struct {
	ctx  context.Context // its cause says why the tail has ended
	stop context.CancelCauseFunc

	mu sync.Mutex
	// followers has the position that each reads next. Joining and leaving also take Journal.joins.
	followers []*atomic.Uint64
	first     uint64 // the position of commits[0]
	commits   []*events.Commit
	early     map[uint64]*events.Commit // acknowledged before an earlier position was
	bytes     int
	grown     chan struct{} // closed, and replaced, with each commit
}

// follow visits every commit from a position on, until the context ends or visit fails.
func (j *Journal) follow(ctx context.Context, next uint64, visit func(*events.Commit) error) error {
	follower := new(atomic.Uint64)
	t, err := j.join(ctx, follower)
	if err != nil {
		return err
	}
	defer j.leave(t, follower)
	for ctx.Err() == nil && err == nil {
		follower.Store(next)
		switch commit, first, grown := t.at(next); {
		case commit != nil:
			err = visit(commit)
			next++
		case next < first:
			err = j.consume(ctx, Everything, next, first-1, visit)
			next = first
		default:
			select {
			case <-grown:
			case <-ctx.Done():
			case <-t.ctx.Done():
				err = context.Cause(t.ctx)
			}
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// join adds a follower to the tail. The first follower starts the tail at the end of the log.
func (j *Journal) join(ctx context.Context, follower *atomic.Uint64) (*tail, error) {
	j.joins.Lock()
	defer j.joins.Unlock()
	t := j.tail.Load()
	if t == nil || t.ctx.Err() != nil {
		last, err := j.Last(ctx, Everything)
		if err != nil {
			return nil, err
		}
		t = &tail{first: last + 1, early: map[uint64]*events.Commit{}, grown: make(chan struct{})}
		t.ctx, t.stop = context.WithCancelCause(context.WithoutCancel(ctx))
		j.tail.Store(t)
		go func() { t.stop(j.feed(t, last+1)) }()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.followers = append(t.followers, follower)
	return t, nil
}

// feed fills a tail with other processes' commits. In a single process it only polls for commits whose acknowledgement
// was lost, since Append adds all others.
func (j *Journal) feed(t *tail, first uint64) error {
	if !j.SingleProcess {
		return j.consume(t.ctx, Everything, first, Forever, func(commit *events.Commit) error {
			// A standby keeps watermarks too, so that it can detect a loss of what the active instance wrote.
			return errors.Join(j.mark(commit), t.offer(commit))
		})
	}
	for overdue, ticks := uint64(0), time.Tick(minConsumerTimeout/2); t.ctx.Err() == nil; <-ticks {
		if err := j.consume(t.ctx, Everything, t.next(), overdue, t.offer); err != nil {
			return err
		}
		overdue, _ = j.Last(t.ctx, Everything) // after an error, the next tick asks again
	}
	return nil
}

func (t *tail) next() uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.first + uint64(len(t.commits))
}

func (j *Journal) leave(t *tail, follower *atomic.Uint64) {
	j.joins.Lock()
	defer j.joins.Unlock()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.followers = slices.DeleteFunc(t.followers, func(other *atomic.Uint64) bool { return other == follower })
	if len(t.followers) == 0 {
		t.stop(nil)
		j.tail.CompareAndSwap(t, nil)
	}
}

// at returns the commit at a position, or nil if the tail lacks it. It also returns the tail's first position, and a
// channel that is closed when the next commit arrives.
func (t *tail) at(position uint64) (commit *events.Commit, first uint64, grown <-chan struct{}) {
	if t == nil {
		return nil, 0, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.find(position), t.first, t.grown
}

func (t *tail) find(position uint64) *events.Commit {
	if position < t.first || position-t.first >= uint64(len(t.commits)) {
		return nil
	}
	return t.commits[position-t.first]
}

// offer adds a durable commit. Commits may be offered twice, or out of order.
func (t *tail) offer(commit *events.Commit) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	next := t.first + uint64(len(t.commits))
	if known := t.find(commit.Position); known != nil && known.Hash != commit.Hash {
		return errWentBack
	}
	if commit.Position != next {
		if commit.Position > next && len(t.early) < maxEarly {
			t.early[commit.Position] = commit
		}
		return nil
	}
	for ; commit != nil; commit = t.early[commit.Position+1] {
		delete(t.early, commit.Position)
		t.commits = append(t.commits, commit)
		t.bytes += len(commit.Bytes)
	}
	isNeeded := func(follower *atomic.Uint64) bool { return follower.Load() <= t.first }
	for t.bytes > tailBytes || (t.bytes > readBytes && !slices.ContainsFunc(t.followers, isNeeded)) {
		t.first++
		t.bytes -= len(t.commits[0].Bytes)
		t.commits[0] = nil
		t.commits = t.commits[1:]
	}
	close(t.grown)
	t.grown = make(chan struct{})
	return nil
}
