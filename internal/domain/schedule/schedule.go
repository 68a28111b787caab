// Package schedule holds a state's timers.
package schedule

import (
	"container/heap"
	"time"
)

// Timers holds values by the time at which each falls due. The zero Of is empty.
type Timers[T any] struct{ entries entries[T] }

// Entry is a value's place in a schedule.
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

// Remove takes an entry out, unless it is nil or is out already.
func (s *Timers[T]) Remove(e *Entry[T]) {
	if e != nil && e.index >= 0 {
		heap.Remove(&s.entries, e.index)
	}
}

// Due returns the earliest entry, if its time has come.
func (s *Timers[T]) Due(now time.Time) *Entry[T] {
	if len(s.entries) == 0 || s.entries[0].At.After(now) {
		return nil
	}
	return s.entries[0]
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
	(*e)[last], *e, popped.index = nil, (*e)[:last], -1
	return popped
}
