package outbox

import "slices"

const (
	// MaxPerLane bounds what waits for one destination. A service gives up on the oldest beyond it.
	MaxPerLane = 20_000
	// inFlightPerLane is how many deliveries to one destination are tried at once. One that is down holds up no other.
	inFlightPerLane = 4
)

// Job is something to deliver.
type Job[T any] struct {
	// ID is the same after a restart, so that a receiver can tell a repeat.
	ID string
	// Lane is the destination.
	Lane  string
	Value T
}

// Queue is the part of a service's state that holds what it has yet to deliver. The service adds a job when it
// observes the cause, and removes it when it applies the event that says how the job ended.
type Queue[T any] struct {
	lanes map[string][]Job[T]
}

// Add puts a job at the end of its lane.
func (q *Queue[T]) Add(job Job[T]) {
	if q.lanes == nil {
		q.lanes = map[string][]Job[T]{}
	}
	q.lanes[job.Lane] = append(q.lanes[job.Lane], job)
}

// Remove takes a job out, if it is there.
func (q *Queue[T]) Remove(lane, id string) {
	jobs := q.lanes[lane]
	at := q.index(lane, id)
	if at < 0 {
		return
	}
	copy(jobs[1:], jobs[:at]) // it is near the head
	jobs[0] = Job[T]{}
	if q.lanes[lane] = jobs[1:]; len(jobs) == 1 {
		delete(q.lanes, lane)
	}
}

// Has reports whether a job is waiting.
func (q *Queue[T]) Has(lane, id string) bool { return q.index(lane, id) >= 0 }

func (q *Queue[T]) index(lane, id string) int {
	return slices.IndexFunc(q.lanes[lane], func(job Job[T]) bool { return job.ID == id })
}

// Heads returns the jobs whose turn it is.
func (q *Queue[T]) Heads() (heads []Job[T]) {
	for _, jobs := range q.lanes {
		heads = append(heads, jobs[:min(len(jobs), inFlightPerLane)]...)
	}
	return heads
}

// Overflow returns the oldest job of a lane that has too many.
func (q *Queue[T]) Overflow() (Job[T], bool) {
	for _, jobs := range q.lanes {
		if len(jobs) > MaxPerLane {
			return jobs[0], true
		}
	}
	return Job[T]{}, false
}
