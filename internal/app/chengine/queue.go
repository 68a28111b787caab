package chengine

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	// maxTenantQueries is how many queries of all tenants' analysts run at once.
	maxTenantQueries = 4
	// maxWaiting is how many of one analyst's queries may wait for their turn, each for up to maxWait. A dashboard sends one for each panel.
	maxWaiting, maxWait = 64, time.Minute
	// minCharge is the least that a query takes from a quota.
	minCharge = 100 * time.Millisecond
)

var (
	errQueueFull = fmt.Errorf("this analyst has %d queries waiting already", maxWaiting)
	errNoTurn    = fmt.Errorf("the query has waited %v for its turn", maxWait)
)

// quotaError says when there will be query time again.
type quotaError struct{ retryAfter time.Duration }

func (q quotaError) Error() string {
	return fmt.Sprintf("this analyst's quota of query time is used up; try again in %v", q.retryAfter)
}

// queue admits one analyst's queries. ClickHouse's own quotas cannot: they refuse where a dashboard needs to wait, and count no time for a query that fails.
type queue struct {
	limits
	// Each of these channels holds a value for each query that has a place in it. Tenants share the last, in order of arrival.
	admitted, own, shared chan struct{}

	mu sync.Mutex
	// repaidAt is when the quota will be full again.
	repaidAt time.Time
}

// newQueue takes nil for shared if the analyst's queries need not wait for others'.
func newQueue(l limits, shared chan struct{}) *queue {
	if shared == nil {
		shared = make(chan struct{}, l.running)
	}
	return &queue{limits: l, admitted: make(chan struct{}, l.running+maxWaiting), own: make(chan struct{}, l.running), shared: shared}
}

// run calls query in its turn, and charges the time that it takes.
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
	case q.own <- struct{}{}:
		defer func() { <-q.own }()
	case <-ctx.Done():
		return errNoTurn
	}
	if err := q.checkQuota(time.Now()); err != nil {
		return err
	}
	select {
	case q.shared <- struct{}{}:
		defer func() { <-q.shared }()
	case <-ctx.Done():
		return errNoTurn
	}
	start := time.Now()
	defer func() { q.charge(start, time.Since(start)) }() // also if the query panics, as a proxy's does when its client has gone
	query()
	return nil
}

func (q *queue) checkQuota(now time.Time) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if wait := q.repaidAt.Sub(now.Add(q.timeToGain(q.quota))); wait > 0 {
		return quotaError{wait.Truncate(time.Second) + time.Second}
	}
	return nil
}

func (q *queue) charge(start time.Time, took time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.repaidAt.Before(start) {
		q.repaidAt = start
	}
	q.repaidAt = q.repaidAt.Add(q.timeToGain(max(took, minCharge)))
}

// timeToGain is how long the quota takes to gain some query time.
func (l limits) timeToGain(queryTime time.Duration) time.Duration {
	if l.hourlyQuota == 0 {
		return 0
	}
	return time.Duration(float64(queryTime) * float64(time.Hour) / float64(l.hourlyQuota))
}
