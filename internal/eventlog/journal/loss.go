package journal

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/watermark"
)

const (
	// RecoveryMetadata is where the stream's metadata names the last recovery that the log has been through.
	RecoveryMetadata = "remit.recovery"
	// recentBytes is how much of the log's end CheckRecent reads.
	recentBytes = 16 << 20
)

// UseWatermarks makes the journal record how far the log has reached, and refuse a log that is shorter. Call it before
// the first read or append.
func (j *Journal) UseWatermarks(marks *watermark.File, revocations *watermark.Revocations) {
	marks.SetRecovery(j.Recovery())
	j.marks, j.revocations = marks, revocations
	for name, mark := range marks.All() {
		if isSubject(name) {
			j.noteReached(mark.Position)
		}
	}
}

// Recovery names the last recovery that the log had been through when the journal was opened, or is "" for none.
func (j *Journal) Recovery() string { return j.Config().Metadata[RecoveryMetadata] }

// mark raises the watermark for a durable commit. The registry's commits are rare and carry revocations and freezes, so
// their watermarks are synced at once.
func (j *Journal) mark(commit *events.Commit) error {
	if j.marks == nil || commit.Position <= j.marks.Get(commit.Subject).Position {
		return nil
	}
	j.noteReached(commit.Position)
	j.keepRevocations(commit)
	err := j.marks.Raise(commit.Subject, watermark.Mark{Position: commit.Position, Hash: commit.Hash.String()})
	if err == nil && commit.Writer() == events.Registry {
		err = j.marks.Sync()
	}
	return err
}

func (j *Journal) keepRevocations(commit *events.Commit) {
	if err := j.revocations.Keep(commit); err != nil {
		slog.Warn("a revocation is in the log, but its copy for a recovery could not be written", "cause", err)
	}
}

// Reached is the last position that the log is known to have had.
func (j *Journal) Reached() uint64 { return j.reached.Load() }

func (j *Journal) noteReached(position uint64) {
	for known := j.reached.Load(); position > known && !j.reached.CompareAndSwap(known, position); {
		known = j.reached.Load()
	}
}

func isSubject(name string) bool { return strings.HasPrefix(name, strings.TrimSuffix(Everything, ">")) }

// CheckComplete returns an *events.Damage if the stream has a gap, or lacks the last known commit of any writer. It
// reads no other commits.
func (j *Journal) CheckComplete(ctx context.Context) error {
	return j.confirm(ctx, func() error { return j.checkComplete(ctx) })
}

// CheckHas returns an *events.Damage unless the commit at a position has the hash that it had when it was last read.
func (j *Journal) CheckHas(ctx context.Context, position uint64, hash events.Hash) error {
	return j.confirm(ctx, func() error {
		has, err := j.Has(ctx, position, hash)
		if err == nil && !has {
			return &events.Damage{Position: position, Cause: "it no longer has the commit that was read there before the last stop"}
		}
		return err
	})
}

func (j *Journal) confirm(ctx context.Context, check func() error) error {
	return watermark.Confirm[*events.Damage](ctx, j.Config().Replicas, check)
}

func (j *Journal) checkComplete(ctx context.Context) error {
	// The watermarks keep rising, so they must be read before the stream's state.
	marks, reached := j.marks.All(), j.Reached()
	state, err := j.state(ctx)
	switch {
	case err != nil:
		return err
	case state.Msgs != state.LastSeq:
		cause := fmt.Sprintf("%d of its %d commits are missing", state.LastSeq-state.Msgs, state.LastSeq)
		return &events.Damage{Position: firstMissing(state), Cause: cause}
	case state.LastSeq < reached:
		return truncated(state.LastSeq+1, reached)
	}
	for name, mark := range marks {
		if !isSubject(name) {
			continue
		}
		commit, err := j.At(ctx, mark.Position)
		if err != nil {
			return j.unreadable(mark.Position, err)
		}
		if commit.Hash.String() != mark.Hash {
			return &events.Damage{Position: mark.Position, Cause: "another commit stands there than the one that was written"}
		}
	}
	return nil
}

func (j *Journal) state(ctx context.Context) (jetstream.StreamState, error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	stream, err := j.js.Stream(ctx, Stream) // Info on the shared handle is not safe for concurrent use
	if err != nil {
		return jetstream.StreamState{}, err
	}
	state := stream.CachedInfo().State
	if state.Msgs != state.LastSeq {
		if info, err := stream.Info(ctx, jetstream.WithDeletedDetails(true)); err == nil {
			state = info.State
		}
	}
	return state, nil
}

// truncated describes a log that has lost its commits from first to last.
func truncated(first, last uint64) *events.Damage {
	return &events.Damage{Position: first, Cause: fmt.Sprintf("the commits from there to position %d are missing", last)}
}

func firstMissing(state jetstream.StreamState) uint64 {
	if state.FirstSeq > 1 || len(state.Deleted) == 0 {
		return 1
	}
	return state.Deleted[0]
}

// unreadable returns an *events.Damage if the error means that a commit is gone for good. Other errors are returned
// unchanged, because they may be temporary. That includes a cluster's refusals, such as that the stream is offline.
func (j *Journal) unreadable(position uint64, err error) error {
	refusal, refused := errors.AsType[*jetstream.APIError](err)
	if errors.Is(err, jetstream.ErrMsgNotFound) || (j.Config().Replicas == 1 && refused && refusal.Code != http.StatusServiceUnavailable) {
		return &events.Damage{Position: position, Cause: "that commit is missing from the stream, or cannot be read"}
	}
	return err
}

// CheckRecent is like CheckComplete, but also reads the newest commits. NATS finds damage in a file only when it reads
// the file, and a start from snapshots would not read them.
func (j *Journal) CheckRecent(ctx context.Context) error {
	if err := j.CheckComplete(ctx); err != nil {
		return err
	}
	state, err := j.state(ctx)
	if err != nil || state.Msgs == 0 {
		return err
	}
	count := min(state.Msgs, recentBytes/(state.Bytes/state.Msgs+1)+1)
	if err := j.consume(ctx, Everything, state.LastSeq-count+1, state.LastSeq, func(*events.Commit) error { return nil }); err != nil {
		return err
	}
	return j.CheckComplete(ctx)
}

// checkNext finds out why a consumer has stalled. It returns an *events.Damage if the next commit is gone from the
// stream.
func (r *reader) checkNext(ctx context.Context) error {
	err := r.confirm(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		_, err := r.stream.GetMsg(ctx, r.next, jetstream.WithGetMsgSubject(r.filter))
		return r.unreadable(r.next, err)
	})
	if damage, damaged := errors.AsType[*events.Damage](err); damaged {
		return damage
	}
	return nil
}
