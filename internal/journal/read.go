package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/events"
)

const (
	// Forever is a last position that Read never reaches.
	Forever = math.MaxUint64

	// prefetchCommits bounds a reader's buffer to 32 MiB.
	prefetchCommits = 64
	heartbeat       = time.Second
)

var errWentBack = errors.New("the log has gone back to an earlier position")

// Read calls visit with each commit that matches the filter, in order, from position first to position last,
// waiting for those that are not written yet. It returns when it has visited last, or at the first error.
// Reading Everything, a gap is a *events.Damage.
func (j *Journal) Read(ctx context.Context, filter string, first, last uint64, visit func(*events.Commit) error) error {
	if filter == Everything && last == Forever {
		return j.follow(ctx, first, visit)
	}
	return j.consume(ctx, filter, first, last, visit)
}

// ReadInto is Read of Everything for a reader on another goroutine, which then need not wait for each commit to be fetched and checked.
func (j *Journal) ReadInto(ctx context.Context, first, last uint64, commits chan<- *events.Commit) error {
	return j.Read(ctx, Everything, first, last, func(commit *events.Commit) error {
		select {
		case commits <- commit:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

// consume is Read through a consumer of its own.
func (j *Journal) consume(ctx context.Context, filter string, first, last uint64, visit func(*events.Commit) error) error {
	if first > last {
		return nil
	}
	consumer, err := j.stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{
		FilterSubjects: []string{filter}, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: first,
		InactiveThreshold: 10 * heartbeat,
	})
	if err != nil {
		return fmt.Errorf("read the log: %w", err)
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(prefetchCommits), jetstream.PullHeartbeat(heartbeat))
	if err != nil {
		return fmt.Errorf("read the log: %w", err)
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()

	for next := first; next <= last; {
		commit, err := j.next(messages)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil:
			return err
		case commit.Position < next:
			return errWentBack
		case commit.Position > next && filter == Everything:
			return &events.Damage{Position: next, Cause: "that commit is missing from the stream"}
		case commit.Position > last:
			return nil
		}
		if err := visit(commit); err != nil {
			return err
		}
		next = commit.Position + 1
	}
	return nil
}

func (j *Journal) next(messages jetstream.MessagesContext) (*events.Commit, error) {
	message, err := messages.Next()
	if err != nil {
		return nil, fmt.Errorf("read the log: %w", err)
	}
	metadata, err := message.Metadata()
	if err != nil {
		return nil, fmt.Errorf("read the log: %w", err)
	}
	return j.parse(metadata.Sequence.Stream, message.Subject(), message.Data())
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
