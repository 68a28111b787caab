// Package outbox carries out a service's side effects, at least once each, on a Watermill router.
//
// What is owed follows from the log, and how each job ended goes back into it. So a restart loses none,
// and the poison queue is the log's own delivery.failed events.
package outbox

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/message/router/middleware"
)

// pollInterval is how soon a new job is started.
const pollInterval = 50 * time.Millisecond

// Final marks a failure that trying again cannot mend.
func Final(err error) error { return finalError{err} }

type finalError struct{ error }

// Dispatcher delivers the jobs of a Queue.
type Dispatcher[T any] struct {
	// Heads returns the queue's Heads, or nothing while the state is away.
	Heads func() []Job[T]
	// Deliver makes one attempt and, if it succeeds, records that. It may be repeated.
	Deliver func(context.Context, Job[T]) error
	// GiveUp records a job's failure, which is the last error of Deliver.
	GiveUp func(ctx context.Context, job Job[T], cause string) error
	// Patience is how long a job is tried.
	Patience time.Duration

	inFlight sync.Map // of Job[T], by id
}

// Run delivers until the context ends.
func (c *Dispatcher[T]) Run(ctx context.Context) error {
	const longestPause, manyAttempts = 2 * time.Minute, 1 << 30
	router, routerErr := message.NewRouter(message.RouterConfig{}, watermill.NopLogger{})
	poison, poisonErr := middleware.PoisonQueueWithFilter(poisonQueue[T]{c}, "failed", func(error) bool { return ctx.Err() == nil })
	if err := errors.Join(routerErr, poisonErr); err != nil {
		return err
	}
	router.AddMiddleware(poison, middleware.Retry{
		MaxRetries: manyAttempts, MaxElapsedTime: c.Patience,
		InitialInterval: 250 * time.Millisecond, MaxInterval: longestPause, Multiplier: 1.5, RandomizationFactor: 0.3,
		ShouldRetry: func(attempt middleware.RetryParams) bool {
			_, final := errors.AsType[finalError](attempt.Err)
			return !final
		},
	}.Middleware)
	router.AddConsumerHandler("deliver", "jobs", subscriber[T]{c}, func(m *message.Message) error { return c.Deliver(m.Context(), c.job(m)) })
	return router.Run(ctx)
}

func (c *Dispatcher[T]) job(m *message.Message) Job[T] {
	stored, _ := c.inFlight.Load(m.UUID)
	job, _ := stored.(Job[T])
	return job
}

// subscriber hands the router each job whose turn it is, once.
type subscriber[T any] struct{ *Dispatcher[T] }

func (s subscriber[T]) Subscribe(ctx context.Context, _ string) (<-chan *message.Message, error) {
	out := make(chan *message.Message)
	go func() {
		defer close(out)
		ended, ticks := make(chan string), time.Tick(pollInterval)
		for {
			// A job leaves inFlight only between two looks at the queue, which it has left by then unless it is to be repeated.
			select {
			case id := <-ended:
				s.inFlight.Delete(id)
			case <-ticks:
			case <-ctx.Done():
				return
			}
			for _, job := range s.Heads() {
				if _, started := s.inFlight.LoadOrStore(job.ID, job); !started {
					s.start(ctx, job.ID, out, ended)
				}
			}
		}
	}()
	return out, nil
}

func (subscriber[T]) start(ctx context.Context, id string, out chan<- *message.Message, ended chan<- string) {
	m := message.NewMessageWithContext(ctx, id, nil)
	select {
	case out <- m:
	case <-ctx.Done():
		return
	}
	go func() {
		select {
		case <-m.Acked():
		case <-m.Nacked(): // its end could not be recorded
			time.Sleep(time.Second)
		}
		select {
		case ended <- id:
		case <-ctx.Done():
		}
	}()
}

func (subscriber[T]) Close() error { return nil }

// poisonQueue records the jobs that the router has given up on.
type poisonQueue[T any] struct{ *Dispatcher[T] }

func (p poisonQueue[T]) Publish(_ string, messages ...*message.Message) (err error) {
	for _, m := range messages {
		err = errors.Join(err, p.GiveUp(m.Context(), p.job(m), m.Metadata.Get(middleware.ReasonForPoisonedKey)))
	}
	return err
}

func (poisonQueue[T]) Close() error { return nil }
