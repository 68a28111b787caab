package packedmap

import (
	"crypto/sha256"
	"encoding/binary"
	"iter"

	"github.com/remit-gateway/remit/events"
)

const (
	// A slot has the low bits of a place and, above them, the bits of a hash that do not choose its table. 0 is empty.
	placeBits = 40
	// There are many tables, so that none takes long to grow.
	tables, leastSlots = 256, 8
)

// index finds places by a hash. Each table is probed in order, from the slot that the hash names.
type index [tables]table

type table struct {
	slots []uint64
	used  int
}

// hashOf is the same in every process, for the sake of snapshots, and yet slow to find collisions in.
func hashOf(key events.IntentKey) uint32 {
	text := append(append(append(append(append(make([]byte, 0, 128), key.KeyID...), 0), key.IntentID...), 0), key.TaskID...)
	sum := sha256.Sum256(text)
	return binary.LittleEndian.Uint32(sum[:])
}

func slotOf(hash uint32, place Place) uint64 {
	return uint64(hash/tables)<<placeBits | uint64(place)%(1<<placeBits)
}

func (t *table) home(slot uint64) int { return int(slot>>placeBits) & (len(t.slots) - 1) }
func (t *table) next(at int) int      { return (at + 1) & (len(t.slots) - 1) }

// candidates gives the low bits of each place that may be a hash's.
func (x *index) candidates(hash uint32) iter.Seq[Place] {
	return func(yield func(Place) bool) {
		t, sought := &x[hash%tables], slotOf(hash, 0)
		for at := t.home(sought); t.used > 0 && t.slots[at] != 0; at = t.next(at) {
			if slot := t.slots[at]; slot>>placeBits == sought>>placeBits && !yield(Place(slot-sought)) {
				return
			}
		}
	}
}

func (x *index) add(hash uint32, place Place) {
	t := &x[hash%tables]
	if t.used++; 4*t.used > 3*len(t.slots) {
		t.resize(max(2*len(t.slots), leastSlots))
	}
	t.insert(slotOf(hash, place))
}

func (t *table) insert(slot uint64) {
	at := t.home(slot)
	for t.slots[at] != 0 {
		at = t.next(at)
	}
	t.slots[at] = slot
}

func (t *table) resize(size int) {
	old := t.slots
	t.slots = make([]uint64, size)
	for _, slot := range old {
		if slot != 0 {
			t.insert(slot)
		}
	}
}

// remove needs the place to be there. Those after it are put in again, so that no gap cuts one off from its home.
func (x *index) remove(hash uint32, place Place) {
	t, slot := &x[hash%tables], slotOf(hash, place)
	at := t.home(slot)
	for t.slots[at] != slot {
		at = t.next(at)
	}
	for t.slots[at], at = 0, t.next(at); t.slots[at] != 0; at = t.next(at) {
		slot, t.slots[at] = t.slots[at], 0
		t.insert(slot)
	}
	if t.used--; len(t.slots) > leastSlots && 8*t.used < len(t.slots) {
		t.resize(len(t.slots) / 2)
	}
}
