package modelproxy

import (
	"context"
	"sync"
	"time"

	"github.com/remit-gateway/remit/api"
)

// The call at the head of a queue is woken only by calls of its own run at this gateway. Other calls free budget too, so
// it also polls the ledger, at an interval that doubles from minPollInterval up to maxPollInterval.
const (
	minPollInterval = 100 * time.Millisecond
	maxPollInterval = 2 * time.Second
)

// holdQueues has a first-in, first-out queue for each run whose calls are waiting for other calls' holds to be released.
// Without the queue, a caller whose call has just settled would take the freed budget again, and the others would starve.
type holdQueues struct {
	mu    sync.Mutex
	byRun map[runKey]*holdQueue
}

type runKey struct{ tenant, runID string }

// holdQueue is the queue of one run. It exists only while it has members.
type holdQueue struct {
	// head is a semaphore of one, which the call at the head of the queue holds. Only that call asks the ledger.
	head chan struct{}
	// settled wakes the call at the head when one of the run's calls has settled.
	settled chan struct{}

	// These are guarded by holdQueues.mu.
	members   int
	settledAt time.Time
}

// waiter is one call's membership of its run's queue. A call joins only if it has to wait.
type waiter struct {
	queues   *holdQueues
	key      runKey
	timeout  time.Duration
	stopping <-chan struct{}

	// queue is nil until the call has joined.
	queue        *holdQueue
	joinedAt     time.Time
	atHead       bool
	pollInterval time.Duration
}

// newWaiter returns a waiter that gives up when none of its run's calls has settled for timeout, when it has waited for
// api.MaxWait in all, or when stopping is closed. The caller must call leave.
func (q *holdQueues) newWaiter(key runKey, timeout time.Duration, stopping <-chan struct{}) *waiter {
	return &waiter{queues: q, key: key, timeout: timeout, stopping: stopping, pollInterval: minPollInterval}
}

// notifySettled tells a run's queue, if it has one, that one of the run's calls has released its hold.
func (q *holdQueues) notifySettled(key runKey) {
	q.mu.Lock()
	defer q.mu.Unlock()
	queue := q.byRun[key]
	if queue == nil {
		return
	}
	queue.settledAt = time.Now()
	select {
	case queue.settled <- struct{}{}:
	default:
	}
}

// joinIfOthersWait joins the run's queue if there is one, so that a new call cannot overtake those that are waiting.
func (w *waiter) joinIfOthersWait() (joined bool) { return w.join(false) }

func (w *waiter) join(create bool) (joined bool) {
	w.queues.mu.Lock()
	defer w.queues.mu.Unlock()
	if w.queues.byRun[w.key] == nil && create {
		w.queues.byRun[w.key] = &holdQueue{head: make(chan struct{}, 1), settled: make(chan struct{}, 1)}
	}
	w.queue = w.queues.byRun[w.key]
	if w.queue == nil {
		return false
	}
	w.queue.members++
	w.joinedAt = time.Now()
	return true
}

// await blocks until the call should ask the ledger again. It returns false if the waiter has given up, so that the next
// attempt must be the last.
func (w *waiter) await(ctx context.Context) (mayWaitAgain bool) {
	if w.queue == nil {
		w.join(true)
	}
	if w.atHead {
		return w.awaitSettlement(ctx)
	}
	return w.awaitHead(ctx)
}

// awaitHead waits for the calls ahead to leave. Each settlement extends the timeout, so the time left is read again.
func (w *waiter) awaitHead(ctx context.Context) bool {
	for left := w.timeLeft(); left > 0; left = w.timeLeft() {
		select {
		case w.queue.head <- struct{}{}:
			w.atHead = true
			return true
		case <-time.After(left):
		case <-w.stopping:
			return false
		case <-ctx.Done():
			return false
		}
	}
	return false
}

// awaitSettlement waits for one of the run's calls to settle, or for the next time to poll.
func (w *waiter) awaitSettlement(ctx context.Context) bool {
	delay := min(w.timeLeft(), w.pollInterval)
	if delay <= 0 {
		return false
	}
	w.pollInterval = min(2*w.pollInterval, maxPollInterval)
	select {
	case <-w.queue.settled:
		return true
	case <-time.After(delay):
		return true
	case <-w.stopping:
		return false
	case <-ctx.Done():
		return false
	}
}

func (w *waiter) timeLeft() time.Duration {
	w.queues.mu.Lock()
	defer w.queues.mu.Unlock()
	sinceProgress := min(time.Since(w.joinedAt), time.Since(w.queue.settledAt))
	return min(w.timeout-sinceProgress, api.MaxWait-time.Since(w.joinedAt))
}

// leave takes the call out of its queue, if it has joined one, and lets the next call move to the head.
func (w *waiter) leave() {
	if w.queue == nil {
		return
	}
	if w.atHead {
		<-w.queue.head
	}
	w.queues.mu.Lock()
	defer w.queues.mu.Unlock()
	w.queue.members--
	if w.queue.members == 0 {
		delete(w.queues.byRun, w.key)
	}
}
