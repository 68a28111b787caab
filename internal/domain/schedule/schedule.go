// Package schedule holds the timers in a service's state, such as the expiry of a hold. It never reads the clock: the
// state's Due method passes in the time.
package schedule

import (
	"container/heap"
	"time"
)

// Timers holds values, each with the time at which it is due. The zero value is empty.
type Timers[T any] struct{ entries entries[T] }

// Entry is one timer. Keep it to remove the timer early.
type Entry[T any] struct {
	Value T
	At    time.Time
	index int
}

// Add schedules a value.
func (s *Timers[T]) Add(value T, at time.Time) *Entry[T] {
	added := &Entry[T]{Value: value, At: at}
	heap.Push(&s.entries, added)
	return added
}

// Remove cancels a timer. It does nothing for nil, or for a timer that was already removed.
func (s *Timers[T]) Remove(e *Entry[T]) {
	if e != nil && e.index >= 0 {
		heap.Remove(&s.entries, e.index)
	}
}

// First returns the earliest entry, or nil if there is none.
func (s *Timers[T]) First() *Entry[T] {
	if len(s.entries) == 0 {
		return nil
	}
	return s.entries[0]
}

// Due returns the earliest entry, if its time has come.
func (s *Timers[T]) Due(now time.Time) *Entry[T] {
	if len(s.entries) == 0 || s.entries[0].At.After(now) {
		return nil
	}
	return s.entries[0]
}

// AllDue returns the values whose time has come, in no particular order, but no more than limit.
func (s *Timers[T]) AllDue(now time.Time, limit int) (values []T) {
	// In a heap, no entry is earlier than its parent.
	for next := []int{0}; len(next) > 0 && len(values) < limit; next = next[1:] {
		if at := next[0]; at < len(s.entries) && !s.entries[at].At.After(now) {
			values = append(values, s.entries[at].Value)
			next = append(next, 2*at+1, 2*at+2)
		}
	}
	return values
}

// Len counts the entries.
func (s *Timers[T]) Len() int { return len(s.entries) }

type entries[T any] []*Entry[T]

func (e *entries[T]) Len() int           { return len(*e) }
func (e *entries[T]) Less(i, j int) bool { return (*e)[i].At.Before((*e)[j].At) }

func (e *entries[T]) Swap(i, j int) {
	all := *e
	all[i], all[j] = all[j], all[i]
	all[i].index, all[j].index = i, j
}

func (e *entries[T]) Push(value any) {
	pushed, _ := value.(*Entry[T])
	pushed.index = len(*e)
	*e = append(*e, pushed)
}

func (e *entries[T]) Pop() any {
	last := len(*e) - 1
	popped := (*e)[last]
	popped.index = -1
	(*e)[last] = nil
	*e = (*e)[:last]
	return popped
}
