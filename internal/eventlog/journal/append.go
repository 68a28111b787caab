package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/events"
)

const (
	attemptTimeout = 2 * time.Second
	// appendPatience outlasts the election of a new stream leader.
	appendPatience = 15 * time.Second

	// The server's two codes for a failed expected-sequence check.
	codeWrongLastSequence jetstream.ErrorCode = 10071
	codeWriteInFlight     jetstream.ErrorCode = 10164
)

// ErrFenced means that another writer's commit has taken the place on the subject. The commit is not in the log, and never will be.
var ErrFenced = errors.New("another instance has written to this service's subject")

// Append stores a commit if the last one on its subject is at position after, and returns its position once it is durable.
// After any error but ErrFenced the commit may or may not be in the log, and may yet arrive there.
func (j *Journal) Append(ctx context.Context, commit *events.Commit, after uint64) (uint64, error) {
	pauses := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(10*time.Millisecond), backoff.WithMaxInterval(250*time.Millisecond), backoff.WithMaxElapsedTime(appendPatience))
	reached := j.Reached()
	position, err := backoff.RetryWithData(func() (uint64, error) {
		if j.lacksRoom() {
			return 0, backoff.Permanent(ErrFull)
		}
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		ack, err := j.js.Publish(attempt, commit.Subject, commit.Bytes, jetstream.WithExpectLastSequencePerSubject(after))
		switch {
		case j.noteFull(err):
			return 0, backoff.Permanent(ErrFull)
		case err == nil && ack.Sequence <= reached:
			return 0, backoff.Permanent(&events.Damage{Position: ack.Sequence, Cause: fmt.Sprintf("the commits from there to position %d are missing", reached)})
		case err == nil:
			return ack.Sequence, nil
		}
		if refusal, ok := errors.AsType[*jetstream.APIError](err); ok &&
			(refusal.ErrorCode == codeWrongLastSequence || refusal.ErrorCode == codeWriteInFlight) {
			return j.readBack(attempt, commit, after, err)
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

// readBack settles a conflict, which may be with an earlier attempt at this same commit whose acknowledgement was lost.
func (j *Journal) readBack(ctx context.Context, commit *events.Commit, after uint64, conflict error) (uint64, error) {
	last, err := j.stream.GetLastMsgForSubject(ctx, commit.Subject)
	switch {
	case errors.Is(err, jetstream.ErrMsgNotFound):
		return 0, conflict
	case err != nil:
		return 0, err
	case last.Sequence == after: // the other write is still in flight, and may fail
		return 0, conflict
	case j.lacksRoom(): // the server may show what it has failed to sync
		return 0, backoff.Permanent(ErrFull)
	case bytes.Equal(last.Data, commit.Bytes):
		return last.Sequence, nil
	case last.Sequence < after: // or the server that has answered is behind
		return 0, backoff.Permanent(errWentBack)
	}
	// Another writer may have appended after this commit, and not in its place.
	next, err := j.stream.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(commit.Subject))
	if err != nil {
		return 0, err
	} else if !bytes.Equal(next.Data, commit.Bytes) {
		return 0, backoff.Permanent(ErrFenced)
	}
	return next.Sequence, nil
}
