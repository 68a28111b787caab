package packedmap

import (
	"crypto/sha256"
	"encoding/binary"
	"iter"

	"github.com/remit-gateway/remit/events"
)

const (
	// A slot holds the low refBits of a Ref and, above them, the bits of the key's hash that do not choose the table.
	// An empty slot is 0.
	refBits = 40
	// The index is split into many tables, so that growing one never pauses decisions for long.
	tables, minSlots = 256, 8
)

// index maps a key's hash to the Refs that may be its record. Each table uses linear probing.
type index [tables]table

type table struct {
	slots []uint64
	used  int
}

// hashKey uses SHA-256 and not maphash. Snapshots store these hashes, so they must be the same in every process, and
// agents choose the keys, so collisions must be hard to construct.
func hashKey(key events.IntentKey) uint32 {
	text := make([]byte, 0, 128)
	text = append(append(text, key.KeyID...), 0)
	text = append(append(text, key.IntentID...), 0)
	text = append(text, key.TaskID...)
	sum := sha256.Sum256(text)
	return binary.LittleEndian.Uint32(sum[:])
}

func slotOf(hash uint32, ref Ref) uint64 {
	return uint64(hash/tables)<<refBits | uint64(ref)%(1<<refBits)
}

func (t *table) home(slot uint64) int { return int(slot>>refBits) & (len(t.slots) - 1) }
func (t *table) next(at int) int      { return (at + 1) & (len(t.slots) - 1) }

// candidates yields each Ref whose key may have this hash, truncated to its low refBits bits.
func (x *index) candidates(hash uint32) iter.Seq[Ref] {
	return func(yield func(Ref) bool) {
		t, wanted := &x[hash%tables], slotOf(hash, 0)
		for at := t.home(wanted); t.used > 0 && t.slots[at] != 0; at = t.next(at) {
			if slot := t.slots[at]; slot>>refBits == wanted>>refBits && !yield(Ref(slot-wanted)) {
				return
			}
		}
	}
}

func (x *index) add(hash uint32, ref Ref) {
	t := &x[hash%tables]
	t.used++
	if t.overloaded() {
		t.resize(max(2*len(t.slots), minSlots))
	}
	t.insert(slotOf(hash, ref))
}

func (t *table) overloaded() bool { return 4*t.used > 3*len(t.slots) }
func (t *table) sparse() bool     { return len(t.slots) > minSlots && 8*t.used < len(t.slots) }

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

// remove deletes an entry, which must exist. It then inserts the following entries again, since a gap would end the
// probe that finds them.
func (x *index) remove(hash uint32, ref Ref) {
	t, slot := &x[hash%tables], slotOf(hash, ref)
	at := t.home(slot)
	for t.slots[at] != slot {
		at = t.next(at)
	}
	t.slots[at] = 0
	for at = t.next(at); t.slots[at] != 0; at = t.next(at) {
		displaced := t.slots[at]
		t.slots[at] = 0
		t.insert(displaced)
	}
	t.used--
	if t.sparse() {
		t.resize(len(t.slots) / 2)
	}
}
