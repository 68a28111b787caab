// Package journal stores the log in a JetStream stream. Package runner appends to it and reads it for each service;
// audit, backup and recovery also read it directly.
//
// Each service appends to a subject of its own, and every append names the position of that subject's last commit. NATS
// rejects the append if another commit has come since. This is the fence that keeps two instances of a service from
// both writing.
//
//	open.go, keys.go, safety.go   finding or creating the stream, and checking its keys and settings
//	append.go, full.go            appending, lost acknowledgements, and a full disk
//	read.go, consume.go, last.go  reading a range of positions, and finding the end
//	tail.go, replay.go            sharing reads between the services of one process
//	loss.go, recovery.go          detecting lost commits, and the steps of `remit recover`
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
	// CheckSpace, if set, returns an error while the disk is too full to write to. Set it before the first append.
	CheckSpace func() error
	// SingleProcess says that no other process appends, so readers can get each commit from its writer without asking
	// NATS. Set it before the first read.
	SingleProcess bool

	js          jetstream.JetStream
	stream      jetstream.Stream
	marks       *watermark.File
	revocations *watermark.Revocations
	reached     atomic.Uint64        // the highest position in the watermarks
	tail        atomic.Pointer[tail] // nil while nobody follows the log
	joins       sync.Mutex
	replays     replayGroup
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

// ReadAt calls visit with the commit at each position. Use it for a few commits in a long log. A filtered Read is worse
// for that: NATS scans all the other commits, and accepts no append while it does.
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
