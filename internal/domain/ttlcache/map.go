// Package ttlcache is a cache with a lifetime for each value and a limit on their total weight. Services
// use it for results that are kept in memory only.
package ttlcache

import (
	"container/list"
	"sync"
	"time"
)

// Map is the cache. It is safe for concurrent use.
type Map[Key comparable, Value any] struct {
	lifetime time.Duration

	mu      sync.Mutex
	free    int
	entries map[Key]*list.Element
	order   list.List // of *entry, oldest first
}

type entry[Key, Value any] struct {
	key    Key
	value  Value
	weight int
	until  time.Time
}

// New returns a map that keeps each value for a lifetime. If the values' weights exceed the capacity, the oldest go
// first.
func New[Key comparable, Value any](lifetime time.Duration, capacity int) *Map[Key, Value] {
	return &Map[Key, Value]{lifetime: lifetime, free: capacity, entries: map[Key]*list.Element{}}
}

// Put stores a value in place of the key's earlier one, with a new lifetime.
func (m *Map[Key, Value]) Put(key Key, value Value, weight int) {
	m.mu.Lock()
	if earlier := m.entries[key]; earlier != nil {
		m.remove(earlier)
	}
	m.entries[key] = m.order.PushBack(&entry[Key, Value]{key, value, weight, time.Now().Add(m.lifetime)})
	m.free -= weight
	m.mu.Unlock()
	m.Sweep()
}

// Get returns a key's value, if it is still kept.
func (m *Map[Key, Value]) Get(key Key) (value Value, kept bool) {
	m.Sweep()
	m.mu.Lock()
	defer m.mu.Unlock()
	if element := m.entries[key]; element != nil {
		return m.at(element).value, true
	}
	return value, false
}

// Sweep drops the values that have expired or exceed the capacity. Put and Get call it.
func (m *Map[Key, Value]) Sweep() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for now := time.Now(); m.order.Len() > 0 && (m.free < 0 || now.After(m.at(m.order.Front()).until)); {
		m.remove(m.order.Front())
	}
}

func (m *Map[Key, Value]) at(element *list.Element) *entry[Key, Value] {
	found, _ := element.Value.(*entry[Key, Value])
	return found
}

func (m *Map[Key, Value]) remove(element *list.Element) {
	m.order.Remove(element)
	delete(m.entries, m.at(element).key)
	m.free += m.at(element).weight
}
