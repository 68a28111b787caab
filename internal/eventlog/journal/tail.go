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
	// tailBytes bounds the commits that a tail keeps. A follower that is further behind reads them from the stream.
	// Of those that all have read it keeps readBytes, for when they come a second time.
	tailBytes, readBytes = 4 << 20, 256 << 10
	maxEarly             = 64
)

// tail is the end of the log, shared by all in this process who follow it. So each commit is fetched and decoded once,
// and one that was written here reaches them with its acknowledgement. A nil tail is empty.
type tail struct {
	ctx  context.Context // its cause says why the tail has ended
	stop context.CancelCauseFunc

	mu sync.Mutex
	// followers has the position that each reads next. Joining and leaving also take Journal.joins.
	followers []*atomic.Uint64
	first     uint64 // the position of commits[0]
	commits   []*events.Commit
	early     map[uint64]*events.Commit // those that were acknowledged out of turn
	bytes     int
	grown     chan struct{} // closed, and replaced, with each commit
}

// follow is Read of Everything, for ever.
func (j *Journal) follow(ctx context.Context, next uint64, visit func(*events.Commit) error) error {
	place := new(atomic.Uint64)
	t, err := j.join(ctx, place)
	if err != nil {
		return err
	}
	defer j.leave(t, place)
	for ctx.Err() == nil && err == nil {
		place.Store(next)
		switch commit, first, grown := t.at(next); {
		case commit != nil:
			next, err = next+1, visit(commit)
		case next < first:
			next, err = first, j.consume(ctx, Everything, next, first-1, visit)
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

// join starts a tail at the end of the log, unless one is running.
func (j *Journal) join(ctx context.Context, place *atomic.Uint64) (*tail, error) {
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
	t.followers = append(t.followers, place)
	return t, nil
}

// feed brings a tail the commits of other processes or, if there are none, those whose acknowledgement was lost.
func (j *Journal) feed(t *tail, first uint64) error {
	if !j.Alone {
		return j.consume(t.ctx, Everything, first, Forever, func(commit *events.Commit) error {
			return errors.Join(j.mark(commit), t.offer(commit)) // a standby must know of what the active instance wrote
		})
	}
	for overdue, ticks := uint64(0), time.Tick(shortPatience/2); t.ctx.Err() == nil; <-ticks {
		if err := j.consume(t.ctx, Everything, t.next(), overdue, t.offer); err != nil {
			return err
		}
		overdue, _ = j.Last(t.ctx, Everything) // it is asked again
	}
	return nil
}

func (t *tail) next() uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.first + uint64(len(t.commits))
}

func (j *Journal) leave(t *tail, place *atomic.Uint64) {
	j.joins.Lock()
	defer j.joins.Unlock()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.followers = slices.DeleteFunc(t.followers, func(other *atomic.Uint64) bool { return other == place }); len(t.followers) == 0 {
		t.stop(nil)
		j.tail.CompareAndSwap(t, nil)
	}
}

// at returns the commit at a position if the tail has it, the first position that it has, and the signal of its next commit.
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

// offer takes a durable commit, also more than once.
func (t *tail) offer(commit *events.Commit) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	next := t.first + uint64(len(t.commits))
	if known := t.find(commit.Position); known != nil && known.Hash != commit.Hash {
		return errWentBack
	} else if commit.Position != next {
		if commit.Position > next && len(t.early) < maxEarly {
			t.early[commit.Position] = commit
		}
		return nil
	}
	for ; commit != nil; commit = t.early[commit.Position+1] {
		delete(t.early, commit.Position)
		t.commits, t.bytes = append(t.commits, commit), t.bytes+len(commit.Bytes)
	}
	isNeeded := func(place *atomic.Uint64) bool { return place.Load() <= t.first }
	for t.bytes > tailBytes || (t.bytes > readBytes && !slices.ContainsFunc(t.followers, isNeeded)) {
		t.first, t.bytes = t.first+1, t.bytes-len(t.commits[0].Bytes)
		t.commits[0], t.commits = nil, t.commits[1:]
	}
	close(t.grown)
	t.grown = make(chan struct{})
	return nil
}
