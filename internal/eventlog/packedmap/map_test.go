package packedmap

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

// stored has each type that the services put in a packed map.
type stored struct {
	Call    events.Call
	Denial  *events.BudgetRefused
	Settled *events.BudgetSettled
}

func TestItActsAsAMapThatKnowsItsOldestRecord(t *testing.T) {
	type entry struct {
		key    events.IntentKey
		record *stored
		shared *int
		ref    Ref
	}
	random, pointers := rand.New(rand.NewPCG(1, 2)), []*int{nil, new(1), new(1)}
	var s Map[stored, *int]
	// Its blocks' numbers soon pass what the index keeps of them.
	s.openBlock()
	s.blocks[0].start = 1<<refBits - 3*blockBytes
	s.byNumber = map[uint32]*block[*int]{s.blocks[0].start.number(): s.blocks[0]}
	var model []entry
	for step := range 30_000 {
		key := events.IntentKey{KeyID: fmt.Sprint("key", random.IntN(2)), IntentID: fmt.Sprint(random.IntN(2000))}
		draining := step%10_000 > 7000
		if len(model) > 0 && (draining || random.IntN(9) == 0) {
			key = model[random.IntN(2)*random.IntN(len(model))].key
		}
		at := slices.IndexFunc(model, func(e entry) bool { return e.key == key })
		record, shared := s.Get(key)
		if s.Has(key) != (at >= 0) || (at < 0 && record != nil) || (at >= 0 && (!reflect.DeepEqual(record, model[at].record) || shared != model[at].shared || !s.Contains(model[at].ref))) {
			t.Fatalf("step %d: %v has %+v", step, key, record)
		}
		next := entry{key: key, record: new(stored), shared: pointers[random.IntN(3)]}
		if draining || random.IntN(4) == 0 {
			if s.Delete(key) != (at >= 0) {
				t.Fatalf("step %d: Delete is wrong", step)
			}
		} else {
			if testbed.Fill(random, reflect.ValueOf(next.record).Elem(), 1+random.IntN(10)); step%3000 == 0 {
				next.record.Call.Tool = strings.Repeat("x", 2*blockBytes)
			}
			next.ref = s.Put(key, next.record, next.shared)
			model = append(model, next)
		}
		if at >= 0 {
			if s.Contains(model[at].ref) {
				t.Fatalf("step %d: what is gone is held", step)
			}
			model = slices.Delete(model, at, at+1)
		}
		if oldest, _ := s.Oldest(); s.Len() != len(model) || (len(model) > 0 && !reflect.DeepEqual(oldest, model[0].record)) {
			t.Fatalf("step %d: of %d, the oldest is %+v", step, s.Len(), oldest)
		}
	}
	if len(model) > 0 || len(s.blocks) != 1 || len(s.byNumber) != 1 || s.blocks[0].start < 1<<refBits {
		t.Errorf("%d records are left, in %d blocks from %d", len(model), len(s.blocks), s.blocks[0].start)
	}
}
