package journal

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/events"
)

const (
	// prefetchCommits bounds a reader's buffer to 32 MiB.
	prefetchCommits = 64
	// A consumer gets shortPatience to be created, or to bring a commit that is known to be there. Each that fails in a row gets more.
	shortPatience, longPatience = 500 * time.Millisecond, 30 * time.Second
	consumerIdle                = 10 * time.Second
)

var (
	errStalled = errors.New("the consumer brings nothing")
	errLost    = errors.New("a commit was lost on its way")
)

// reader is one Read through consumers of its own.
//
// NATS puts a consumer on any of its servers, also one that is cut off. The client's ordered consumer then waits up to
// twenty seconds for each new try, and never notices one whose server answers but has fallen behind. So this does its own.
type reader struct {
	*Journal
	filter     string
	next, last uint64
	visit      func(*events.Commit) error
	patience   time.Duration
	convoy     *convoy
}

func (j *Journal) newReader(filter string, first, last uint64, visit func(*events.Commit) error) *reader {
	return &reader{Journal: j, filter: filter, next: first, last: last, visit: visit, patience: shortPatience}
}

func (j *Journal) consume(ctx context.Context, filter string, first, last uint64, visit func(*events.Commit) error) error {
	return j.newReader(filter, first, last, visit).read(ctx)
}

func (r *reader) read(ctx context.Context) error {
	for r.next <= r.last {
		trouble, err := r.throughOneConsumer(ctx)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil || trouble == nil:
			return err
		case r.js.Conn().IsClosed():
			return trouble
		}
		if errors.Is(trouble, errStalled) {
			if err := r.checkNext(ctx); err != nil {
				return err
			}
		}
		slog.Debug("the log is read through a new consumer", "position", r.next, "cause", trouble)
		if errors.Is(trouble, errStalled) || errors.Is(trouble, context.DeadlineExceeded) {
			r.patience = min(r.patience*3/2, longPatience)
		} else {
			time.Sleep(shortPatience / 5)
		}
	}
	return nil
}

// throughOneConsumer returns trouble if another may do better, and an error if the reading must end.
func (r *reader) throughOneConsumer(ctx context.Context) (trouble, err error) {
	filter, start := r.cheapestStart(ctx)
	creating, cancel := context.WithTimeout(ctx, r.patience)
	defer cancel()
	consumer, trouble := r.stream.CreateConsumer(creating, jetstream.ConsumerConfig{
		FilterSubject: filter, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: start,
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: consumerIdle,
	})
	if trouble != nil {
		return trouble, nil
	}
	messages, trouble := consumer.Messages(jetstream.PullMaxMessages(prefetchCommits))
	if trouble != nil {
		return trouble, nil
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()

	for delivered := uint64(1); r.next <= r.last; delivered++ {
		message, trouble := r.await(ctx, messages)
		if trouble != nil {
			return trouble, nil
		}
		metadata, trouble := message.Metadata()
		if trouble != nil || metadata.Sequence.Consumer != delivered {
			return errLost, nil
		}
		if err := r.take(metadata.Sequence.Stream, message); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// cheapestStart spares the server work. To create a consumer with a filter it counts the matches that are to come, for which it may read half of the log.
func (r *reader) cheapestStart(ctx context.Context) (filter string, start uint64) {
	if r.filter == Everything {
		return "", r.next
	}
	end, endErr := r.Last(ctx, Everything)
	if last, err := r.Last(ctx, r.filter); endErr == nil && err == nil && last < r.next {
		return r.filter, max(r.next, end+1)
	}
	return r.filter, r.next
}

// await asks the stream's leader where the log ends whenever the consumer is quiet.
func (r *reader) await(ctx context.Context, messages jetstream.MessagesContext) (jetstream.Msg, error) {
	for overdue := r.last != Forever; ; {
		message, err := messages.Next(jetstream.NextMaxWait(r.patience))
		if !errors.Is(err, nats.ErrTimeout) {
			return message, err
		} else if overdue {
			return nil, errStalled
		}
		last, err := r.Last(ctx, r.filter)
		overdue = err == nil && last >= r.next
	}
}

func (r *reader) take(position uint64, message jetstream.Msg) error {
	commit, err := r.convoy.share(r, position, func() (*events.Commit, error) { return r.parse(position, message.Subject(), message.Data()) })()
	switch {
	case err != nil:
		return err
	case position < r.next:
		return errWentBack
	case position > r.next && r.filter == Everything:
		return &events.Damage{Position: r.next, Cause: "that commit is missing from the stream"}
	}
	if r.next, r.patience = position+1, shortPatience; position > r.last {
		return nil
	}
	r.keepRevocations(commit)
	return r.visit(commit)
}
