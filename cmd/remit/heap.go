package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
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

// paceCollections keeps the heap's headroom so, until the context ends. GOGC turns it off.
func paceCollections(ctx context.Context) {
	heap := []metrics.Sample{{Name: "/gc/cycles/total:gc-cycles"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	sample := func(i int) int { return int(heap[i].Value.Uint64()) }
	for ticks, paced := time.Tick(pacingInterval), -1; os.Getenv("GOGC") == "" && ctx.Err() == nil; <-ticks {
		// Only just after a collection is the size of the part with pointers free of garbage.
		if metrics.Read(heap); sample(0) != paced {
			paced = sample(0)
			live := max(sample(1), leastHeadroom/4)
			debug.SetGCPercent(max(100*headroom(live, min(sample(2), live), sample(3))/live, 1))
		}
	}
}
