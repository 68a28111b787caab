package journal

import (
	"context"
	"sync"

	"github.com/remit-gateway/remit/events"
)

// A reader waits for one that is more than convoyLength behind it, unless that one is past convoyReach.
const convoyLength, convoyReach = 32, 256

// convoy keeps together those who read the same part of the log at once, as services do at a start, so that each commit is decoded once.
type convoy struct {
	mu      sync.Mutex
	moved   sync.Cond
	readers map[*reader]uint64 // the position of each
	parsed  [2 * convoyLength]parsedCommit
}

type parsedCommit struct {
	position uint64
	result   func() (*events.Commit, error)
}

// Replay is Read, up to a position that is in the log, for a visit that never waits long: others may wait for it.
// It returns an *events.Damage for a log that has less than it once had, so that no state is built from one.
func (j *Journal) Replay(ctx context.Context, filter string, first, last uint64, visit func(*events.Commit) error) error {
	if err := j.CheckWhole(ctx); err != nil {
		return err
	}
	r := j.newReader(filter, first, last, visit)
	if filter == Everything {
		r.convoy = &j.replays
		r.convoy.join(r)
		defer r.convoy.leave(r)
	}
	return r.read(ctx)
}

func (c *convoy) join(r *reader) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.readers == nil {
		c.readers, c.moved.L = map[*reader]uint64{}, &c.mu
	}
	c.readers[r] = r.next
}

func (c *convoy) leave(r *reader) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if delete(c.readers, r); len(c.readers) == 0 {
		clear(c.parsed[:])
	}
	c.moved.Broadcast()
}

// share returns the way to the commit at a position, which is parse unless another reader has been there. A nil convoy shares nothing.
func (c *convoy) share(r *reader, position uint64, parse func() (*events.Commit, error)) func() (*events.Commit, error) {
	if c == nil {
		return parse
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.readers[r] = position
	for c.moved.Broadcast(); c.isAhead(position); {
		c.moved.Wait()
	}
	slot := &c.parsed[position%uint64(len(c.parsed))]
	if slot.position != position {
		*slot = parsedCommit{position, sync.OnceValues(parse)}
	}
	return slot.result
}

func (c *convoy) isAhead(position uint64) bool {
	for _, other := range c.readers {
		if other+convoyLength < position && position <= other+convoyReach {
			return true
		}
	}
	return false
}
