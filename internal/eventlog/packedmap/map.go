// Package packedmap is a map from intents to records, packed into large blocks of bytes. Authorization and the ledger
// use it to remember millions of decided calls for their retries. It takes a fifth of the memory that objects would,
// and the garbage collector has no pointers in it to scan.
package packedmap

import (
	"reflect"
	"slices"

	"github.com/remit-gateway/remit/events"
)

const (
	// A record starts within the first blockBytes of its block. A block has blockRoom more, for a last record of the
	// usual size.
	offsetBits            = 18
	blockBytes, blockRoom = 1 << offsetBits, 4 << 10
	// A Shared value is stored once for many records if it is among the last lookBack values of its block.
	lookBack = 32
)

// Ref identifies one stored record. It is never reused.
type Ref uint64

// Map holds records by their intent's key, in the order in which they were put. The zero Map is empty.
//
// A Record must be a tree of exported fields without maps, and is copied in and out. Anything that a record must point
// to, and not copy, goes in Shared.
type Map[Record any, Shared comparable] struct {
	index  index
	blocks []*block[Shared] // oldest first
	// byNumber finds a block by the bits of its number that the index stores.
	byNumber map[uint32]*block[Shared]
	texts    textCache
	// oldest refers to the first record that has not been deleted. It is valid only if length is not 0.
	oldest Ref
	length int
}

// block holds records one after another. Each has its length, its key's hash, its key, the index of its Shared, and its
// fields.
type block[Shared comparable] struct {
	start  Ref
	data   []byte `snapshot:"append-only"`
	shared []Shared
	length int // the number of records that have not been deleted
}

func (p Ref) offset() int    { return int(p % blockBytes) }
func (p Ref) number() uint32 { return uint32(p % (1 << refBits) >> offsetBits) }

// Len counts the records.
func (m *Map[Record, Shared]) Len() int { return m.length }

// Put stores a record as the newest, and replaces any earlier record of its key.
func (m *Map[Record, Shared]) Put(key events.IntentKey, record *Record, shared Shared) Ref {
	hash := hashKey(key)
	m.remove(hash, key)
	b := m.openBlock()
	ref, recent := b.start+Ref(len(b.data)), max(len(b.shared)-lookBack, 0)
	at := recent + slices.Index(b.shared[recent:], shared)
	if at < recent {
		at = len(b.shared)
		b.shared = append(b.shared, shared)
	}
	w := writer{data: b.data, texts: &m.texts}
	w.record(hash, key, at, reflect.ValueOf(record).Elem())
	b.data = w.data
	m.index.add(hash, ref)
	if m.length == 0 {
		m.oldest = ref
	}
	m.length++
	b.length++
	return ref
}

// openBlock returns the block to append to, and starts a new one if the last is full.
func (m *Map[Record, Shared]) openBlock() *block[Shared] {
	last := len(m.blocks) - 1
	if last >= 0 && len(m.blocks[last].data) < blockBytes {
		return m.blocks[last]
	}
	next := &block[Shared]{start: blockBytes}
	if last < 0 {
		m.byNumber = map[uint32]*block[Shared]{}
	} else {
		next.start += m.blocks[last].start
		if m.blocks[last].length == 0 {
			m.drop(m.blocks[last])
		}
	}
	// Numbers wrap around. Skip those in use, and 0, which could make an index slot look empty.
	for next.start.number() == 0 || m.byNumber[next.start.number()] != nil {
		next.start += blockBytes
	}
	next.data = make([]byte, 0, blockBytes+blockRoom)
	m.texts = textCache{}
	m.blocks = append(m.blocks, next)
	m.byNumber[next.start.number()] = next
	return next
}

func (m *Map[Record, Shared]) drop(b *block[Shared]) {
	m.blocks = slices.DeleteFunc(m.blocks, func(other *block[Shared]) bool { return other == b })
	delete(m.byNumber, b.start.number())
}

// find returns the Ref of a key's record, or 0.
func (m *Map[Record, Shared]) find(hash uint32, key events.IntentKey) (found Ref) {
	for kept := range m.index.candidates(hash) {
		if b := m.byNumber[kept.number()]; b.reader(kept).hasKey(key) {
			return b.start + Ref(kept.offset())
		}
	}
	return 0
}

func (b *block[Shared]) reader(ref Ref) *reader { return &reader{data: b.data, at: ref.offset()} }

// Has reports whether a key has a record.
func (m *Map[Record, Shared]) Has(key events.IntentKey) bool {
	return m.length > 0 && m.find(hashKey(key), key) != 0
}

// Get returns a copy of a key's record, or nil.
func (m *Map[Record, Shared]) Get(key events.IntentKey) (record *Record, shared Shared) {
	if m.length > 0 {
		if ref := m.find(hashKey(key), key); ref != 0 {
			return m.At(ref)
		}
	}
	return nil, shared
}

// Oldest returns a copy of the record that has been there longest, or nil.
func (m *Map[Record, Shared]) Oldest() (record *Record, shared Shared) {
	if m.length == 0 {
		return nil, shared
	}
	return m.At(m.oldest)
}

// At returns a copy of a record, which must not have been deleted.
func (m *Map[Record, Shared]) At(ref Ref) (*Record, Shared) {
	b, record := m.byNumber[ref.number()], new(Record)
	return record, b.shared[b.reader(ref).record(reflect.ValueOf(record).Elem())]
}

// Contains reports whether a record has been neither deleted nor replaced.
func (m *Map[Record, Shared]) Contains(ref Ref) bool {
	b := m.byNumber[ref.number()]
	if b == nil || b.start != ref-Ref(ref.offset()) {
		return false
	}
	for kept := range m.index.candidates(b.reader(ref).hash()) {
		if kept == ref%(1<<refBits) {
			return true
		}
	}
	return false
}

// Delete removes a key's record, and reports whether there was one.
func (m *Map[Record, Shared]) Delete(key events.IntentKey) bool {
	return m.length > 0 && m.remove(hashKey(key), key)
}

func (m *Map[Record, Shared]) remove(hash uint32, key events.IntentKey) bool {
	ref := m.find(hash, key)
	if ref == 0 {
		return false
	}
	m.index.remove(hash, ref)
	b := m.byNumber[ref.number()]
	m.length--
	b.length--
	if b.length == 0 && b != m.blocks[len(m.blocks)-1] {
		m.drop(b)
	}
	if first := m.blocks[0]; ref == m.oldest && m.length > 0 {
		// No block but the last is empty, so the oldest record is in the first.
		m.oldest = max(m.oldest, first.start)
		for !m.Contains(m.oldest) {
			m.oldest += first.reader(m.oldest).length()
		}
	}
	return true
}
