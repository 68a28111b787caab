// Package outbox carries out a service's side effects, such as webhooks and Slack messages, at least once each.
//
// A service keeps a Queue in its state. It adds a job when it folds the event that causes it, and removes the job when
// it folds the event that says how it ended. A restart therefore loses no job. A Dispatcher feeds the queue to a
// Watermill router, whose middleware does the retries, timeouts, metrics and poison queue. The poison queue is the log
// itself: a job that is given up on becomes a delivery.failed event.
package outbox

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/components/metrics"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/message/router/middleware"
	"github.com/prometheus/client_golang/prometheus"
)

// The pause between two attempts at a job grows from minRetryPause to maxRetryPause.
const minRetryPause, maxRetryPause = 250 * time.Millisecond, 2 * time.Minute

// Permanent marks a failure that a retry cannot fix, so that the job is given up on at once.
func Permanent(err error) error { return permanentError{err} }

type permanentError struct{ error }

// Dispatcher delivers the jobs of a Queue.
type Dispatcher[T any] struct {
	// Name labels the dispatcher's metrics.
	Name string
	// Ready returns the queue's Ready jobs, or none while the service's state is being rebuilt.
	Ready func() []Job[T]
	// Deliver makes one attempt at a job and, if it succeeds, records that in the log. It may be called again for a job
	// that it has delivered. The text of its last error goes into the log, so it must not quote the receiver.
	Deliver func(context.Context, Job[T]) error
	// GiveUp records in the log that a job has failed for good.
	GiveUp func(ctx context.Context, job Job[T], cause string) error
	// Wait, if set, runs before each attempt and outside its timeout. Use it to obey a receiver's rate limit.
	Wait func(context.Context, Job[T]) error
	// AttemptTimeout limits one call of Deliver.
	AttemptTimeout time.Duration
	// RetryFor is how long a job is retried before it is given up on.
	RetryFor time.Duration
}

// Run delivers jobs until the context ends. A job that is interrupted stays in the queue for the next active instance.
func (d *Dispatcher[T]) Run(ctx context.Context) error {
	router, err := message.NewRouter(message.RouterConfig{}, watermill.NopLogger{})
	if err != nil {
		return err
	}
	jobs := &subscriber[T]{ready: d.Ready}
	giveUp := publisher(func(m *message.Message) error {
		// The message's own context belongs to its last attempt, and has ended.
		return d.GiveUp(ctx, jobs.job(m), m.Metadata.Get(middleware.ReasonForPoisonedKey))
	})
	poisonQueue, err := middleware.PoisonQueueWithFilter(giveUp, "failed", func(error) bool { return ctx.Err() == nil })
	if err != nil {
		return err
	}
	router.AddMiddleware(poisonQueue, d.retry().Middleware, d.waitFirst(jobs), attemptMetrics().Middleware, middleware.Timeout(d.AttemptTimeout))
	router.AddConsumerHandler(d.Name, "jobs", jobs, func(m *message.Message) error { return d.Deliver(m.Context(), jobs.job(m)) })
	return router.Run(ctx)
}

func (d *Dispatcher[T]) retry() middleware.Retry {
	return middleware.Retry{
		MaxRetries:          math.MaxInt32,
		MaxElapsedTime:      d.RetryFor,
		InitialInterval:     minRetryPause,
		MaxInterval:         maxRetryPause,
		Multiplier:          1.5,
		RandomizationFactor: 0.3,
		// Without this, every retry would get the context that the first attempt's timeout has cancelled.
		ResetContextOnRetry: true,
		ShouldRetry: func(attempt middleware.RetryParams) bool {
			_, permanent := errors.AsType[permanentError](attempt.Err)
			return !permanent
		},
	}
}

func (d *Dispatcher[T]) waitFirst(jobs *subscriber[T]) message.HandlerMiddleware {
	return func(attempt message.HandlerFunc) message.HandlerFunc {
		if d.Wait == nil {
			return attempt
		}
		return func(m *message.Message) ([]*message.Message, error) {
			if err := d.Wait(m.Context(), jobs.job(m)); err != nil {
				return nil, err
			}
			return attempt(m)
		}
	}
}

// attemptMetrics counts and times every attempt, as remit_outbox_handler_execution_time_seconds.
func attemptMetrics() metrics.HandlerPrometheusMetricsMiddleware {
	builder := metrics.NewPrometheusMetricsBuilder(prometheus.DefaultRegisterer, "remit", "outbox")
	builder.HandlerBuckets = prometheus.DefBuckets
	return builder.NewRouterMiddleware()
}
