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
	// prefetchCommits limits a reader's buffer to 32 MiB.
	prefetchCommits = 64
	// These limit how long a consumer may take to be created, or to deliver a commit that is known to exist. The
	// timeout starts at the minimum, and grows with each consumer that fails in a row.
	minConsumerTimeout, maxConsumerTimeout = 500 * time.Millisecond, 30 * time.Second
	// consumerIdle is how long NATS keeps a consumer that nobody reads.
	consumerIdle = 10 * time.Second
)

var (
	errStalled = errors.New("the consumer delivers nothing")
	errLost    = errors.New("a commit was lost on its way")
)

// reader reads a range of the log through temporary NATS consumers, and replaces a consumer that fails.
//
// It does not use the client's ordered consumer. NATS may place a consumer on a server that is cut off. The ordered
// consumer then waits up to twenty seconds for each new try, and never notices a server that answers but has fallen
// behind.
type reader struct {
	*Journal
	filter     string
	next, last uint64
	visit      func(*events.Commit) error
	timeout    time.Duration
	group      *replayGroup
}

func (j *Journal) newReader(filter string, first, last uint64, visit func(*events.Commit) error) *reader {
	return &reader{Journal: j, filter: filter, next: first, last: last, visit: visit, timeout: minConsumerTimeout}
}

func (j *Journal) consume(ctx context.Context, filter string, first, last uint64, visit func(*events.Commit) error) error {
	return j.newReader(filter, first, last, visit).read(ctx)
}

func (r *reader) read(ctx context.Context) error {
	for r.next <= r.last {
		retryable, err := r.readOnce(ctx)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil || retryable == nil:
			return err
		case r.js.Conn().IsClosed():
			return retryable
		}
		if errors.Is(retryable, errStalled) {
			if err := r.checkNext(ctx); err != nil {
				return err
			}
		}
		slog.Debug("the log is read through a new consumer", "position", r.next, "cause", retryable)
		if errors.Is(retryable, errStalled) || errors.Is(retryable, context.DeadlineExceeded) {
			r.timeout = min(r.timeout*3/2, maxConsumerTimeout)
		} else {
			time.Sleep(minConsumerTimeout / 5)
		}
	}
	return nil
}

// readOnce reads through one new consumer. It returns retryable if another consumer may succeed, and err if the read
// must end.
func (r *reader) readOnce(ctx context.Context) (retryable, err error) {
	filter, start := r.cheapestStart(ctx)
	creating, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	consumer, retryable := r.stream.CreateConsumer(creating, jetstream.ConsumerConfig{
		FilterSubject: filter, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: start,
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: consumerIdle,
	})
	if retryable != nil {
		return retryable, nil
	}
	messages, retryable := consumer.Messages(jetstream.PullMaxMessages(prefetchCommits))
	if retryable != nil {
		return retryable, nil
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()

	for delivered := uint64(1); r.next <= r.last; delivered++ {
		message, retryable := r.await(ctx, messages)
		if retryable != nil {
			return retryable, nil
		}
		metadata, retryable := message.Metadata()
		if retryable != nil || metadata.Sequence.Consumer != delivered {
			return errLost, nil
		}
		if err := r.take(metadata.Sequence.Stream, message); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// cheapestStart returns the filter and start position that cost the server least. To create a filtered consumer, NATS
// counts all matches after the start, which can mean reading half of the log. So if no match is left, the consumer
// starts at the end.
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

// await returns the consumer's next message. While the consumer is quiet, it asks the stream's leader where the log
// ends, and returns errStalled if a commit exists that the consumer does not deliver.
func (r *reader) await(ctx context.Context, messages jetstream.MessagesContext) (jetstream.Msg, error) {
	for overdue := r.last != Forever; ; {
		message, err := messages.Next(jetstream.NextMaxWait(r.timeout))
		if !errors.Is(err, nats.ErrTimeout) {
			return message, err
		}
		if overdue {
			return nil, errStalled
		}
		last, err := r.Last(ctx, r.filter)
		overdue = err == nil && last >= r.next
	}
}

// take checks that a message is the next commit, and visits it.
func (r *reader) take(position uint64, message jetstream.Msg) error {
	parse := func() (*events.Commit, error) { return r.parse(position, message.Subject(), message.Data()) }
	commit, err := r.group.share(r, position, parse)()
	switch {
	case err != nil:
		return err
	case position < r.next:
		return errWentBack
	case position > r.next && r.filter == Everything:
		return &events.Damage{Position: r.next, Cause: "that commit is missing from the stream"}
	}
	r.next = position + 1
	r.timeout = minConsumerTimeout
	if position > r.last {
		return nil
	}
	r.keepRevocations(commit)
	return r.visit(commit)
}
