// Package ttlcache is a map that forgets what is old, or too much.
package ttlcache

import (
	"container/list"
	"sync"
	"time"
)

// Map is safe for concurrent use.
type Map[Key comparable, Value any] struct {
	lifetime time.Duration

	mu      sync.Mutex
	room    int
	entries map[Key]*list.Element
	order   list.List // of *entry, oldest first
}

type entry[Key, Value any] struct {
	key    Key
	value  Value
	weight int
	until  time.Time
}

// New returns a map that keeps each value for a lifetime, unless their weights come to more than room.
func New[Key comparable, Value any](lifetime time.Duration, room int) *Map[Key, Value] {
	return &Map[Key, Value]{lifetime: lifetime, room: room, entries: map[Key]*list.Element{}}
}

// Put replaces what a key has, and begins its lifetime anew.
func (m *Map[Key, Value]) Put(key Key, value Value, weight int) {
	m.mu.Lock()
	if earlier := m.entries[key]; earlier != nil {
		m.remove(earlier)
	}
	m.entries[key], m.room = m.order.PushBack(&entry[Key, Value]{key, value, weight, time.Now().Add(m.lifetime)}), m.room-weight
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

// Sweep forgets what is due. Put and Get do so too.
func (m *Map[Key, Value]) Sweep() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for now := time.Now(); m.order.Len() > 0 && (m.room < 0 || now.After(m.at(m.order.Front()).until)); {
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
	m.room += m.at(element).weight
}
