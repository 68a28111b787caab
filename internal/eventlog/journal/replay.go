package journal

import (
	"context"
	"sync"

	"github.com/remit-gateway/remit/events"
)

// A reader waits for another that is more than maxLead positions behind it, unless that one is more than maxGap behind
// and so too far away to share with.
const maxLead, maxGap = 32, 256

// replayGroup keeps concurrent replays close together, so that each commit is decoded once. The services of one process
// all replay the log when it starts.
type replayGroup struct {
	mu      sync.Mutex
	moved   sync.Cond
	readers map[*reader]uint64 // the position of each
	parsed  [2 * maxLead]parsedCommit
}

type parsedCommit struct {
	position uint64
	result   func() (*events.Commit, error)
}

// Replay is like Read, for building a state. The last position must already be in the log, and visit must not block for
// long, because other replays may wait for this one. It returns an *events.Damage if the log has lost commits, so that
// no state is built from such a log.
func (j *Journal) Replay(ctx context.Context, filter string, first, last uint64, visit func(*events.Commit) error) error {
	if err := j.CheckComplete(ctx); err != nil {
		return err
	}
	r := j.newReader(filter, first, last, visit)
	if filter == Everything {
		r.group = &j.replays
		r.group.join(r)
		defer r.group.leave(r)
	}
	return r.read(ctx)
}

func (g *replayGroup) join(r *reader) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.readers == nil {
		g.readers, g.moved.L = map[*reader]uint64{}, &g.mu
	}
	g.readers[r] = r.next
}

func (g *replayGroup) leave(r *reader) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.readers, r)
	if len(g.readers) == 0 {
		clear(g.parsed[:])
	}
	g.moved.Broadcast()
}

// share waits for slower readers, and returns a function that gives the commit at a position. The first reader to reach
// the position supplies the parse function, and the others get its result. A nil group shares nothing.
func (g *replayGroup) share(r *reader, position uint64, parse func() (*events.Commit, error)) func() (*events.Commit, error) {
	if g == nil {
		return parse
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.readers[r] = position
	g.moved.Broadcast()
	for g.isAhead(position) {
		g.moved.Wait()
	}
	slot := &g.parsed[position%uint64(len(g.parsed))]
	if slot.position != position {
		*slot = parsedCommit{position, sync.OnceValues(parse)}
	}
	return slot.result
}

func (g *replayGroup) isAhead(position uint64) bool {
	for _, other := range g.readers {
		if other+maxLead < position && position <= other+maxGap {
			return true
		}
	}
	return false
}
