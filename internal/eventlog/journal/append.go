package journal

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/events"
)

const (
	// attemptTimeout limits one request to NATS.
	attemptTimeout = 2 * time.Second
	// appendTimeout is how long an append is retried. It is longer than NATS takes to elect a new leader for the
	// stream.
	appendTimeout = 15 * time.Second

	// The server's two codes for a failed expected-sequence check.
	codeWrongLastSequence jetstream.ErrorCode = 10071
	codeWriteInFlight     jetstream.ErrorCode = 10164
)

// ErrFenced means that another instance appended to the subject first. The commit is not in the log, and never will be.
var ErrFenced = errors.New("another instance has written to this service's subject")

// Append stores a commit, provided that the last commit on its subject is at position after. It returns the new
// position once the commit is durable. After any error but ErrFenced the outcome is unknown: the commit may be in the
// log, or may still arrive there.
func (j *Journal) Append(ctx context.Context, commit *events.Commit, after uint64) (uint64, error) {
	pauses := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(10*time.Millisecond), backoff.WithMaxInterval(250*time.Millisecond), backoff.WithMaxElapsedTime(appendTimeout))
	reached := j.Reached()
	position, err := backoff.RetryWithData(func() (uint64, error) {
		if j.lacksSpace() {
			return 0, backoff.Permanent(ErrFull)
		}
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		ack, err := j.js.Publish(attempt, commit.Subject, commit.Bytes, jetstream.WithExpectLastSequencePerSubject(after))
		switch {
		case j.noteFull(err):
			return 0, backoff.Permanent(ErrFull)
		case err == nil && ack.Sequence <= reached:
			return 0, backoff.Permanent(truncated(ack.Sequence, reached))
		case err == nil:
			return ack.Sequence, nil
		}
		if refusal, ok := errors.AsType[*jetstream.APIError](err); ok &&
			(refusal.ErrorCode == codeWrongLastSequence || refusal.ErrorCode == codeWriteInFlight) {
			return j.resolveConflict(attempt, commit, after, err)
		}
		return 0, err
	}, backoff.WithContext(pauses, ctx))
	if err == nil {
		err = j.mark(commit.At(position))
	}
	if t := j.tail.Load(); err == nil && t != nil {
		if err := t.offer(commit.At(position)); err != nil {
			t.stop(err)
		}
	}
	return position, err
}

// resolveConflict finds out why NATS rejected an append. The commit in the way may be this same one, stored by an
// earlier attempt whose acknowledgement was lost. In that case it returns the commit's position.
func (j *Journal) resolveConflict(ctx context.Context, commit *events.Commit, after uint64, conflict error) (uint64, error) {
	last, err := j.stream.GetLastMsgForSubject(ctx, commit.Subject)
	switch {
	case errors.Is(err, jetstream.ErrMsgNotFound):
		return 0, conflict
	case err != nil:
		return 0, err
	case last.Sequence == after: // the other write is still in flight, and may fail
		return 0, conflict
	case j.lacksSpace(): // the server may show what it has failed to sync
		return 0, backoff.Permanent(ErrFull)
	case bytes.Equal(last.Data, commit.Bytes):
		return last.Sequence, nil
	case last.Sequence < after: // the log has lost commits, or the server that answered is behind
		return 0, backoff.Permanent(errWentBack)
	}
	// The last commit is another instance's, but it may have come after this one and not instead of it.
	next, err := j.stream.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(commit.Subject))
	if err != nil {
		return 0, err
	}
	if !bytes.Equal(next.Data, commit.Bytes) {
		return 0, backoff.Permanent(ErrFenced)
	}
	return next.Sequence, nil
}
