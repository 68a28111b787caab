package outbox

import "slices"

const (
	// MaxPerPartition limits the jobs that wait in one partition. Past it, a service gives up on the oldest.
	//remit:limit Approvals | count | Deliveries waiting for one address or channel | The oldest fail
	MaxPerPartition = 20_000
	// maxInFlight limits the jobs that are delivered from one partition at once. A receiver that is down delays no other.
	maxInFlight = 4
)

// Job is one side effect to carry out.
type Job[T any] struct {
	// ID stays the same after a restart, so that a receiver can recognise a repeat.
	ID string
	// Partition groups the jobs that share a receiver, such as one webhook's URL.
	Partition string
	Value     T
}

// Queue is the part of a service's state that holds its undelivered jobs. The zero Queue is empty.
type Queue[T any] struct {
	jobs map[string][]Job[T] // by partition, oldest first
}

// Add queues a job behind the others for its partition.
func (q *Queue[T]) Add(job Job[T]) {
	if q.jobs == nil {
		q.jobs = map[string][]Job[T]{}
	}
	q.jobs[job.Partition] = append(q.jobs[job.Partition], job)
}

// Remove takes a job out of the queue, if it is there.
func (q *Queue[T]) Remove(partition, id string) {
	at := q.index(partition, id)
	if at < 0 {
		return
	}
	jobs := q.jobs[partition]
	if len(jobs) == 1 {
		delete(q.jobs, partition)
		return
	}
	// A finished job is near the front, so it is cheapest to move the jobs before it.
	copy(jobs[1:], jobs[:at])
	jobs[0] = Job[T]{}
	q.jobs[partition] = jobs[1:]
}

// Has reports whether a job is in the queue.
func (q *Queue[T]) Has(partition, id string) bool { return q.index(partition, id) >= 0 }

func (q *Queue[T]) index(partition, id string) int {
	return slices.IndexFunc(q.jobs[partition], func(job Job[T]) bool { return job.ID == id })
}

// Ready returns the jobs that may be delivered now: the oldest few of each partition.
func (q *Queue[T]) Ready() (ready []Job[T]) {
	for _, jobs := range q.jobs {
		ready = append(ready, jobs[:min(len(jobs), maxInFlight)]...)
	}
	return ready
}

// Overflow returns the oldest job of a partition that has more than MaxPerPartition.
func (q *Queue[T]) Overflow() (Job[T], bool) {
	for _, jobs := range q.jobs {
		if len(jobs) > MaxPerPartition {
			return jobs[0], true
		}
	}
	return Job[T]{}, false
}
