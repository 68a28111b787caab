package app

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/remit-gateway/remit/internal/transport/fair"
)

const (
	leastHeadroom  = 80 << 20
	pacingInterval = 100 * time.Millisecond
)

// headroom is how far the heap may grow until the next collection. Go's rule, that it may double, collects a small heap
// needlessly often and wastes memory on a middling one.
//
// A collection slows decisions while it lasts, and lasts as long as it takes to mark the part with pointers, which leaves out
// the shelves. So while memory is no concern, collections are as much rarer as they are longer. A large marked part misses the
// processor's caches, so past largeHeap the room soon grows to that of Go's rule. Stacks, of which each waiting request has one, are slow to mark too.
func headroom(live, marked, stacks int) int {
	const smallHeap, largeHeap = 320 << 20, 400 << 20
	ample := min(6*marked, smallHeap-live)
	thrifty := min(min(marked, largeHeap)/4+3*max(marked-largeHeap, 0), live)
	return max(ample, thrifty, leastHeadroom) + 4*stacks
}

// memoryLimit is the size past which collections come early, so that requests and their garbage stay within their budget and
// leastSlack. The services' state is whatever requests have not claimed. It has no limit, so this one moves with it.
func memoryLimit(inUse, marked, claimed, budget int) int {
	const leastSlack = 224 << 20
	state := max(inUse-claimed, 0)
	room := headroom(state, min(marked, state), 0)
	overhead := (state + room) / 8 // of the allocator
	return state + max(room, budget+leastSlack) + overhead
}

// paceCollections sets the heap's headroom and the memory limit after each collection, until the context ends.
// GOGC turns off the first, and GOMEMLIMIT the second.
func paceCollections(ctx context.Context, requests *fair.Memory) {
	heap := []metrics.Sample{{Name: "/gc/cycles/total:gc-cycles"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	sample := func(i int) int { return int(heap[i].Value.Uint64()) }
	claimed := 0 // the most since the last collection, which may have marked requests that have ended since
	for ticks, paced := time.Tick(pacingInterval), -1; ctx.Err() == nil; <-ticks {
		claimed = max(claimed, requests.Held())
		// Only just after a collection is the size of the part with pointers free of garbage.
		if metrics.Read(heap); sample(0) == paced {
			continue
		}
		paced = sample(0)
		live := max(sample(1), leastHeadroom/4)
		marked, stacks := min(sample(2), live), sample(3)
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(max(100*headroom(live, marked, stacks)/live, 1))
		}
		if os.Getenv("GOMEMLIMIT") == "" {
			debug.SetMemoryLimit(int64(memoryLimit(live+stacks, marked, claimed, requests.Limit())))
		}
		claimed = requests.Held()
	}
}
