package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// Go lets a heap double between collections. For a small one that is needlessly often, and for a large one it is much memory.
const (
	leastHeadroom        = 64 << 20
	leastHeadroomPercent = 30
	pacingInterval       = 100 * time.Millisecond
)

// paceCollections keeps the heap's headroom at the larger of those two, until the context ends. GOGC turns it off.
func paceCollections(ctx context.Context) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for ticks, set := time.Tick(pacingInterval), 0; os.Getenv("GOGC") == "" && ctx.Err() == nil; <-ticks {
		metrics.Read(live)
		if percent := max(int(100*leastHeadroom/max(live[0].Value.Uint64(), leastHeadroom/4)), leastHeadroomPercent); percent != set {
			debug.SetGCPercent(percent)
			set = percent
		}
	}
}
