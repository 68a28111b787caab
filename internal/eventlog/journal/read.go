package journal

import (
	"bytes"
	"context"
	"errors"
	"math"

	"github.com/remit-gateway/remit/events"
)

// Forever is a last position that Read never reaches.
const Forever = math.MaxUint64

var errWentBack = errors.New("the log has gone back to an earlier position")

// Read calls visit with each commit that matches the filter, in order, from position first to position last,
// waiting for those that are not written yet. It returns when it has visited last, or at the first error.
// It waits for NATS however long that is away. Reading Everything, a gap is a *events.Damage.
func (j *Journal) Read(ctx context.Context, filter string, first, last uint64, visit func(*events.Commit) error) error {
	if filter == Everything && last == Forever {
		return j.follow(ctx, first, visit)
	}
	return j.consume(ctx, filter, first, last, visit)
}

// ReadInto is Read of Everything for a reader on another goroutine, which then need not wait for each commit to be fetched and checked.
// The two share the decoding: this one does it while the other has enough to go on with.
func (j *Journal) ReadInto(ctx context.Context, first, last uint64, commits chan<- *events.Commit) error {
	return j.Read(ctx, Everything, first, last, func(commit *events.Commit) error {
		if len(commits) > cap(commits)/2 {
			_, _ = commit.Events() // the reader is given the same result
		}
		select {
		case commits <- commit:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

// parse spares the work for a commit that the tail has.
func (j *Journal) parse(position uint64, subject string, data []byte) (*events.Commit, error) {
	if known, _, _ := j.tail.Load().at(position); known != nil && bytes.Equal(known.Bytes, data) {
		return known, nil
	}
	commit, err := events.ParseCommit(position, data)
	if err != nil {
		return nil, &events.Damage{Position: position, Cause: err.Error()}
	}
	if commit.Subject != subject {
		return nil, &events.Damage{Position: position, Cause: "it is stored under another writer's subject"}
	}
	return commit, nil
}
