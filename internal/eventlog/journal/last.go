package journal

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/internal/eventlog/leader"
)

// end caches the server's newest answer to where the log ends, for one filter.
type end struct {
	asked    atomic.Uint64 // the number of requests sent to the server
	mu       sync.Mutex
	answered uint64 // the number of the request that position came from
	position uint64
}

// Last returns the position of the newest commit that matches the filter, or 0. The answer always comes from a request
// to the stream's leader that was sent after Last was called. Callers who arrive during one request share the next.
func (j *Journal) Last(ctx context.Context, filter string) (uint64, error) {
	known, _ := j.ends.LoadOrStore(filter, new(end))
	e, _ := known.(*end)
	earlier := e.asked.Load()
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.answered <= earlier {
		request := e.asked.Add(1)
		position, err := j.askLast(ctx, filter)
		if err != nil {
			return 0, err
		}
		e.answered, e.position = request, position
	}
	return e.position, nil
}

func (j *Journal) askLast(ctx context.Context, filter string) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	if filter == Everything {
		state, err := leader.State(ctx, j.js, Stream)
		return state.LastSeq, err
	}
	if err := leader.Confirm(ctx, j.js, j.stream); err != nil {
		return 0, err
	}
	message, err := j.stream.GetLastMsgForSubject(ctx, filter)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 0, nil
	}
	if err != nil {
		return 0, j.unreadable(j.marks.Get(filter).Position, err)
	}
	return message.Sequence, nil
}
