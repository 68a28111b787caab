package outbox

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
)

const (
	// pollInterval is how often the queue is checked for new jobs.
	pollInterval = 50 * time.Millisecond
	// nackPause is how long a job waits to start again when even its failure could not be recorded.
	nackPause = time.Second
)

// subscriber presents a queue to Watermill as a subscription. It sends a job again only if the job is still in the queue
// after the router has finished with it.
type subscriber[T any] struct {
	ready    func() []Job[T]
	inFlight sync.Map // of Job[T], by id
}

// job returns the job that a message stands for.
func (s *subscriber[T]) job(m *message.Message) Job[T] {
	stored, _ := s.inFlight.Load(m.UUID)
	job, _ := stored.(Job[T])
	return job
}

func (s *subscriber[T]) Subscribe(ctx context.Context, _ string) (<-chan *message.Message, error) {
	out := make(chan *message.Message)
	go func() {
		defer close(out)
		finished, ticks := make(chan string), time.Tick(pollInterval)
		for {
			// A job leaves inFlight only here, between two reads of the queue. Otherwise a read from just before
			// the job finished could start it a second time.
			select {
			case id := <-finished:
				s.inFlight.Delete(id)
			case <-ticks:
			case <-ctx.Done():
				return
			}
			for _, job := range s.ready() {
				if _, started := s.inFlight.LoadOrStore(job.ID, job); !started {
					send(ctx, job.ID, out, finished)
				}
			}
		}
	}()
	return out, nil
}

func (*subscriber[T]) Close() error { return nil }

// send gives the router a message for a job, and reports the job's id to finished once the router is done with it.
func send(ctx context.Context, id string, out chan<- *message.Message, finished chan<- string) {
	m := message.NewMessageWithContext(ctx, id, nil)
	select {
	case out <- m:
	case <-ctx.Done():
		return
	}
	go func() {
		select {
		case <-m.Acked():
		case <-m.Nacked():
			time.Sleep(nackPause)
		}
		select {
		case finished <- id:
		case <-ctx.Done():
		}
	}()
}

// publisher presents a function to Watermill as a publisher.
type publisher func(*message.Message) error

func (p publisher) Publish(_ string, messages ...*message.Message) (err error) {
	for _, m := range messages {
		err = errors.Join(err, p(m))
	}
	return err
}

func (publisher) Close() error { return nil }
