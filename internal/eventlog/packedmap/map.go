// Package packedmap keeps what a service remembers of millions of calls, packed into large blocks of bytes.
// That takes a fifth of the memory that objects would, and gives the garbage collector nothing to look at.
package packedmap

import (
	"reflect"
	"slices"

	"github.com/remit-gateway/remit/events"
)

const (
	// A record starts within the first blockBytes of its block, and a block has room for one more of usual size.
	offsetBits            = 18
	blockBytes, blockRoom = 1 << offsetBits, 4 << 10
	// A Shared is stored once if it is among the last lookBack of its block.
	lookBack = 32
)

// Place is where a record was put. No other ever has it.
type Place uint64

// Map holds records by the names of their intents, in the order in which they were put. The zero Of is empty.
//
// A Record is a tree of exported fields, without maps. Whatever a record must point to, and not copy, goes in Shared.
type Map[Record any, Shared comparable] struct {
	index  index
	blocks []*block[Shared] // oldest first
	// byNumber has each block under as much of its number as the index keeps.
	byNumber map[uint32]*block[Shared]
	texts    textCache
	// oldest is the place of the first record that is still there, if any is.
	oldest Place
	length int
}

// block holds records, each of which is its length, its key with its hash, the number of its Shared, and its fields.
type block[Shared comparable] struct {
	start  Place
	data   []byte `snapshot:"only grows"`
	shared []Shared
	length int // of records that are still there
}

func (p Place) offset() int    { return int(p % blockBytes) }
func (p Place) number() uint32 { return uint32(p % (1 << placeBits) >> offsetBits) }

// Len counts the records.
func (s *Map[Record, Shared]) Len() int { return s.length }

// Put makes a record the newest, in place of any that its key has.
func (s *Map[Record, Shared]) Put(key events.IntentKey, record *Record, shared Shared) Place {
	hash := hashOf(key)
	s.remove(hash, key)
	b := s.openBlock()
	place, recent := b.start+Place(len(b.data)), max(len(b.shared)-lookBack, 0)
	at := recent + slices.Index(b.shared[recent:], shared)
	if at < recent {
		at, b.shared = len(b.shared), append(b.shared, shared)
	}
	w := writer{data: b.data, texts: &s.texts}
	w.record(hash, key, at, reflect.ValueOf(record).Elem())
	b.data = w.data
	s.index.add(hash, place)
	if s.length == 0 {
		s.oldest = place
	}
	s.length, b.length = s.length+1, b.length+1
	return place
}

func (s *Map[Record, Shared]) openBlock() *block[Shared] {
	last := len(s.blocks) - 1
	if last >= 0 && len(s.blocks[last].data) < blockBytes {
		return s.blocks[last]
	}
	next := &block[Shared]{start: blockBytes}
	if last < 0 {
		s.byNumber = map[uint32]*block[Shared]{}
	} else if next.start += s.blocks[last].start; s.blocks[last].length == 0 {
		s.drop(s.blocks[last])
	}
	for next.start.number() == 0 || s.byNumber[next.start.number()] != nil { // or a slot could be 0
		next.start += blockBytes
	}
	next.data, s.texts = make([]byte, 0, blockBytes+blockRoom), textCache{}
	s.blocks, s.byNumber[next.start.number()] = append(s.blocks, next), next
	return next
}

func (s *Map[Record, Shared]) drop(b *block[Shared]) {
	s.blocks = slices.DeleteFunc(s.blocks, func(other *block[Shared]) bool { return other == b })
	delete(s.byNumber, b.start.number())
}

// find returns the place of a key's record, or 0.
func (s *Map[Record, Shared]) find(hash uint32, key events.IntentKey) (found Place) {
	for kept := range s.index.candidates(hash) {
		if b := s.byNumber[kept.number()]; b.reader(kept).hasKey(key) {
			return b.start + Place(kept.offset())
		}
	}
	return 0
}

func (b *block[Shared]) reader(place Place) *reader { return &reader{data: b.data, at: place.offset()} }

// Has reports whether a key has a record.
func (s *Map[Record, Shared]) Has(key events.IntentKey) bool {
	return s.length > 0 && s.find(hashOf(key), key) != 0
}

// Get returns a copy of a key's record, or nil.
func (s *Map[Record, Shared]) Get(key events.IntentKey) (record *Record, shared Shared) {
	if s.length > 0 {
		if place := s.find(hashOf(key), key); place != 0 {
			return s.At(place)
		}
	}
	return nil, shared
}

// Oldest returns a copy of the record that has been there longest, or nil.
func (s *Map[Record, Shared]) Oldest() (record *Record, shared Shared) {
	if s.length == 0 {
		return nil, shared
	}
	return s.At(s.oldest)
}

// At returns a copy of a record that is still there.
func (s *Map[Record, Shared]) At(place Place) (*Record, Shared) {
	b, record := s.byNumber[place.number()], new(Record)
	return record, b.shared[b.reader(place).record(reflect.ValueOf(record).Elem())]
}

// Holds reports whether the record that was put at a place is still there.
func (s *Map[Record, Shared]) Holds(place Place) bool {
	b := s.byNumber[place.number()]
	if b == nil || b.start != place-Place(place.offset()) {
		return false
	}
	for kept := range s.index.candidates(b.reader(place).hash()) {
		if kept == place%(1<<placeBits) {
			return true
		}
	}
	return false
}

// Delete reports whether the key had a record.
func (s *Map[Record, Shared]) Delete(key events.IntentKey) bool {
	return s.length > 0 && s.remove(hashOf(key), key)
}

func (s *Map[Record, Shared]) remove(hash uint32, key events.IntentKey) bool {
	place := s.find(hash, key)
	if place == 0 {
		return false
	}
	s.index.remove(hash, place)
	b := s.byNumber[place.number()]
	if s.length, b.length = s.length-1, b.length-1; b.length == 0 && b != s.blocks[len(s.blocks)-1] {
		s.drop(b)
	}
	if first := s.blocks[0]; place == s.oldest && s.length > 0 {
		// No block but the last is empty, so the oldest record is in the first.
		for s.oldest = max(s.oldest, first.start); !s.Holds(s.oldest); {
			s.oldest += first.reader(s.oldest).length()
		}
	}
	return true
}
