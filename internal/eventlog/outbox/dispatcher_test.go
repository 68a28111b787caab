package outbox_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/remit-gateway/remit/internal/eventlog/outbox"
	"github.com/remit-gateway/remit/internal/testbed"
)

// service stands for a service with an outbox. It records how each job ended, as the log would.
type service struct {
	mu       sync.Mutex
	queue    outbox.Queue[string]
	attempts int
	outcome  string
}

// start runs a dispatcher with one job. The function attempt is given the number of each attempt, from 1.
func start(t *testing.T, retryFor time.Duration, attempt func(context.Context, int) error) (s *service, stop func()) {
	s = new(service)
	s.queue.Add(outbox.Job[string]{ID: "job", Partition: "receiver"})
	dispatcher := &outbox.Dispatcher[string]{
		Name: t.Name(), RetryFor: retryFor, AttemptTimeout: 200 * time.Millisecond,
		Ready: func() []outbox.Job[string] {
			s.mu.Lock()
			defer s.mu.Unlock()
			return s.queue.Ready()
		},
		Deliver: func(ctx context.Context, job outbox.Job[string]) error {
			s.mu.Lock()
			s.attempts++
			number := s.attempts
			s.mu.Unlock()
			if err := attempt(ctx, number); err != nil {
				return err
			}
			return s.finish(ctx, job, "delivered")
		},
		GiveUp: func(ctx context.Context, job outbox.Job[string], cause string) error {
			return s.finish(ctx, job, "failed: "+cause)
		},
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = dispatcher.Run(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return s, stop
}

func (s *service) finish(ctx context.Context, job outbox.Job[string], outcome string) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue.Remove(job.Partition, job.ID)
	s.outcome = outcome
	return nil
}

func (s *service) result() (outcome string, attempts int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.outcome, s.attempts
}

func countedAttempts(name string) (count uint64) {
	for _, family := range testbed.Must(prometheus.DefaultGatherer.Gather()) {
		for _, series := range family.GetMetric() {
			if family.GetName() == "remit_outbox_handler_execution_time_seconds" && series.GetLabel()[0].GetValue() == name {
				count += series.GetHistogram().GetSampleCount()
			}
		}
	}
	return count
}

func TestHowAJobEnds(t *testing.T) {
	errDown := errors.New("it is down")
	for name, c := range map[string]struct {
		retryFor time.Duration
		attempt  func(context.Context, int) error
		outcome  string
		attempts int
	}{
		"it is delivered once": {time.Hour, func(context.Context, int) error { return nil }, "delivered", 1},
		"an attempt that hangs is timed out and retried": {time.Hour, func(ctx context.Context, number int) error {
			if number == 1 {
				<-ctx.Done()
			}
			return ctx.Err()
		}, "delivered", 2},
		"a permanent failure is not retried": {time.Hour, func(context.Context, int) error {
			return outbox.Permanent(errDown)
		}, "failed: it is down", 1},
		"it fails once its retries are over": {time.Millisecond, func(context.Context, int) error { return errDown }, "failed: it is down", 1},
	} {
		t.Run(name, func(t *testing.T) {
			before := countedAttempts(t.Name())
			s, stop := start(t, c.retryFor, c.attempt)
			testbed.Eventually(t, "the job ends", func() bool {
				outcome, _ := s.result()
				return outcome != ""
			})
			stop()
			if outcome, attempts := s.result(); outcome != c.outcome || attempts != c.attempts {
				t.Errorf("%q after %d attempts, want %q after %d", outcome, attempts, c.outcome, c.attempts)
			}
			if counted := countedAttempts(t.Name()) - before; counted != uint64(c.attempts) {
				t.Errorf("the metric has %d attempts, want %d", counted, c.attempts)
			}
		})
	}
}

func TestStoppingLeavesAJobInTheQueue(t *testing.T) {
	s, stop := start(t, time.Hour, func(context.Context, int) error { return errors.New("it is down") })
	testbed.Eventually(t, "the job is tried", func() bool {
		_, attempts := s.result()
		return attempts > 0
	})
	stop()
	if outcome, _ := s.result(); outcome != "" || !s.queue.Has("receiver", "job") {
		t.Errorf("the job has ended as %q", outcome)
	}
}
