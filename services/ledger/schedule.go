package ledger

import (
	"container/heap"
	"time"
)

// schedule holds values by the time at which each falls due.
type schedule[T any] []*entry[T]

type entry[T any] struct {
	value T
	at    time.Time
	index int
}

func (s *schedule[T]) add(value T, at time.Time) *entry[T] {
	added := &entry[T]{value: value, at: at}
	heap.Push(s, added)
	return added
}

func (s *schedule[T]) remove(e *entry[T]) { heap.Remove(s, e.index) }

// due returns the earliest entry, if its time has come.
func (s *schedule[T]) due(now time.Time) *entry[T] {
	if len(*s) == 0 || (*s)[0].at.After(now) {
		return nil
	}
	return (*s)[0]
}

func (s *schedule[T]) Len() int           { return len(*s) }
func (s *schedule[T]) Less(i, j int) bool { return (*s)[i].at.Before((*s)[j].at) }

func (s *schedule[T]) Swap(i, j int) {
	entries := *s
	entries[i], entries[j] = entries[j], entries[i]
	entries[i].index, entries[j].index = i, j
}

func (s *schedule[T]) Push(value any) {
	pushed, _ := value.(*entry[T])
	pushed.index = len(*s)
	*s = append(*s, pushed)
}

func (s *schedule[T]) Pop() any {
	last := len(*s) - 1
	popped := (*s)[last]
	(*s)[last], *s = nil, (*s)[:last]
	return popped
}
