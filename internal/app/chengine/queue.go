package chengine

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	// maxTenantQueries limits how many queries of all tenants' analysts run at once.
	maxTenantQueries = 4
	// maxWaiting limits how many of one analyst's queries wait to run. A dashboard sends one for each of its panels at
	// once.
	maxWaiting = 64
	// maxWait limits how long a query waits to run.
	maxWait = time.Minute
	// minCharge is the least query time that one query takes from a quota.
	minCharge = 100 * time.Millisecond
)

var (
	errQueueFull   = fmt.Errorf("this analyst has %d queries waiting already", maxWaiting)
	errWaitTimeout = fmt.Errorf("the query has waited %v for its turn", maxWait)
)

// quotaError refuses a query because the analyst's quota is used up.
type quotaError struct{ retryAfter time.Duration }

func (q quotaError) Error() string {
	return fmt.Sprintf("this analyst's quota of query time is used up; try again in %v", q.retryAfter)
}

// queue enforces one analyst's limits on concurrency and query time. ClickHouse's own quotas do not fit: they refuse a
// query where a dashboard needs it to wait, and they count no time for a query that fails.
type queue struct {
	limits

	// These three channels are semaphores, which a query acquires in this order.

	// admitted counts the analyst's queries that are waiting or running.
	admitted chan struct{}
	// ownSlots counts those that are running or are next to run.
	ownSlots chan struct{}
	// sharedSlots counts the running queries of all analysts who share it. Only a query that has one of its analyst's
	// own slots waits here, so one analyst's backlog cannot get ahead of another's query.
	sharedSlots chan struct{}

	mu sync.Mutex
	// quotaFullAt is when the analyst will have saved up all of quotaBurst again. Each query moves it later, so it
	// works as a token bucket that can go into debt.
	quotaFullAt time.Time
}

// newQueue returns an analyst's queue. sharedSlots is nil for an analyst whose queries never wait for those of others.
func newQueue(l limits, sharedSlots chan struct{}) *queue {
	if sharedSlots == nil {
		sharedSlots = make(chan struct{}, l.maxRunning)
	}
	return &queue{
		limits:      l,
		admitted:    make(chan struct{}, l.maxRunning+maxWaiting),
		ownSlots:    make(chan struct{}, l.maxRunning),
		sharedSlots: sharedSlots,
	}
}

// run waits for a slot, calls query, and charges its duration to the quota. If it returns an error, it has not called
// query.
func (q *queue) run(ctx context.Context, query func()) error {
	select {
	case q.admitted <- struct{}{}:
		defer func() { <-q.admitted }()
	default:
		return errQueueFull
	}
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	select {
	case q.ownSlots <- struct{}{}:
		defer func() { <-q.ownSlots }()
	case <-ctx.Done():
		return errWaitTimeout
	}
	if err := q.checkQuota(time.Now()); err != nil {
		return err
	}
	select {
	case q.sharedSlots <- struct{}{}:
		defer func() { <-q.sharedSlots }()
	case <-ctx.Done():
		return errWaitTimeout
	}
	start := time.Now()
	// The charge is deferred because httputil.ReverseProxy panics when its client disconnects.
	defer func() { q.charge(start, time.Since(start)) }()
	query()
	return nil
}

// checkQuota returns a quotaError if the analyst has no query time left.
func (q *queue) checkQuota(now time.Time) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	wait := q.quotaFullAt.Sub(now.Add(q.refillTime(q.quotaBurst)))
	if wait > 0 {
		return quotaError{retryAfter: wait.Truncate(time.Second) + time.Second}
	}
	return nil
}

func (q *queue) charge(start time.Time, duration time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.quotaFullAt.Before(start) {
		q.quotaFullAt = start
	}
	q.quotaFullAt = q.quotaFullAt.Add(q.refillTime(max(duration, minCharge)))
}

// refillTime returns how long it takes to gain an amount of query time. Without a quota, that takes no time.
func (l limits) refillTime(queryTime time.Duration) time.Duration {
	if l.hourlyQuota == 0 {
		return 0
	}
	return time.Duration(float64(queryTime) * float64(time.Hour) / float64(l.hourlyQuota))
}
