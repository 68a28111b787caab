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

// Read calls visit with each commit that matches the filter, in order, from position first to position last. It waits
// for commits that are not written yet, and for NATS if that is down. It returns after visiting last, or at the first
// error. With the filter Everything, a gap in the positions is an *events.Damage.
func (j *Journal) Read(ctx context.Context, filter string, first, last uint64, visit func(*events.Commit) error) error {
	if filter == Everything && last == Forever {
		return j.follow(ctx, first, visit)
	}
	return j.consume(ctx, filter, first, last, visit)
}

// ReadInto reads all commits in a range into a channel, so that fetching overlaps with the receiver's work. While the
// channel is more than half full, it also decodes the commits' events for the receiver.
func (j *Journal) ReadInto(ctx context.Context, first, last uint64, commits chan<- *events.Commit) error {
	return j.Read(ctx, Everything, first, last, func(commit *events.Commit) error {
		if len(commits) > cap(commits)/2 {
			_, _ = commit.Events() // the commit caches the result, and any error, for the receiver
		}
		select {
		case commits <- commit:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

// parse decodes a stored commit, or reuses the tail's copy of it.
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
