package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// Go lets a heap double between collections. For a small one that is needlessly often, and for a middling one it is much memory.
// A collection takes time only for the part with pointers, which leaves out the shelves. If that part is large it misses the
// processor's caches, and is so slow to mark that what lies past largeHeap may double again.
// Stacks, of which each waiting request has one, are several times as slow to mark as the heap.
const (
	stackWeight          = 4
	leastHeadroom        = 80 << 20
	leastHeadroomPercent = 25
	largeHeap            = 400 << 20
	pacingInterval       = 100 * time.Millisecond
)

// paceCollections sets the heap's headroom so, until the context ends. GOGC turns it off.
func paceCollections(ctx context.Context) {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	for ticks, set := time.Tick(pacingInterval), 0; os.Getenv("GOGC") == "" && ctx.Err() == nil; <-ticks {
		metrics.Read(heap)
		live := max(int(heap[0].Value.Uint64()), leastHeadroom/4)
		marked := min(int(heap[1].Value.Uint64()), live) // which counts garbage too
		headroom := max(min(marked, largeHeap)*leastHeadroomPercent/100+max(marked-largeHeap, 0), leastHeadroom)
		headroom += stackWeight * int(heap[2].Value.Uint64())
		if percent := max(100*headroom/live, 1); percent != set {
			debug.SetGCPercent(percent)
			set = percent
		}
	}
}
