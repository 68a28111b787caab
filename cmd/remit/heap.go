package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// Go lets a heap double between collections. For a small one that is needlessly often, and for a middling one it is much memory.
// A large one misses the processor's caches, and is so slow to mark that what lies past largeHeap may double again.
const (
	leastHeadroom        = 64 << 20
	leastHeadroomPercent = 25
	largeHeap            = 400 << 20
	pacingInterval       = 100 * time.Millisecond
)

// paceCollections sets the heap's headroom so, until the context ends. GOGC turns it off.
func paceCollections(ctx context.Context) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for ticks, set := time.Tick(pacingInterval), 0; os.Getenv("GOGC") == "" && ctx.Err() == nil; <-ticks {
		metrics.Read(live)
		size := max(int(live[0].Value.Uint64()), leastHeadroom/4)
		headroom := max(min(size, largeHeap)*leastHeadroomPercent/100+max(size-largeHeap, 0), leastHeadroom)
		if percent := 100 * headroom / size; percent != set {
			debug.SetGCPercent(percent)
			set = percent
		}
	}
}
