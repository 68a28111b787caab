// Package journal keeps the log in a JetStream stream: it appends commits behind a fence, and reads them in order.
package journal

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/watermark"
)

const (
	// Stream is the name of the log's stream.
	Stream = "REMIT_LOG"
	// Everything is the filter for the commits of all writers.
	Everything = "remit.log.>"
)

// Journal is the log. It is safe for concurrent use.
type Journal struct {
	// Room, if it is set before the first append, reports a disk that is too full to be written to.
	Room func() error
	// Alone, if it is set before the first read, says that nobody else appends. Followers then get each commit from its writer.
	Alone bool

	js          jetstream.JetStream
	stream      jetstream.Stream
	marks       *watermark.File
	revocations *watermark.Revocations
	reached     atomic.Uint64        // the highest of the log's marks
	tail        atomic.Pointer[tail] // nil while nobody follows the log
	joins       sync.Mutex
	replays     convoy
	ends        sync.Map     // of *end, by filter
	fullUntil   atomic.Int64 // in Unix milliseconds
}

// At returns the commit at a position.
func (j *Journal) At(ctx context.Context, position uint64) (*events.Commit, error) {
	message, err := j.stream.GetMsg(ctx, position)
	if err != nil {
		return nil, err
	}
	return j.parse(position, message.Subject, message.Data)
}

// ReadAt calls visit with the commit at each position. For a few in a long log it is the way: NATS finds
// those of a filter by reading through all others, and takes no append meanwhile.
func (j *Journal) ReadAt(ctx context.Context, positions []uint64, visit func(*events.Commit) error) error {
	for _, position := range positions {
		commit, err := j.At(ctx, position)
		if err == nil {
			err = visit(commit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Has reports whether the commit at a position is the one with this hash.
func (j *Journal) Has(ctx context.Context, position uint64, hash events.Hash) (bool, error) {
	commit, err := j.At(ctx, position)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return false, nil
	}
	return err == nil && commit.Hash == hash, j.unreadable(position, err)
}
