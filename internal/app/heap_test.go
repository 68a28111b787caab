package app

import "testing"

func TestHeadroomFollowsWhatACollectionCosts(t *testing.T) {
	for name, heap := range map[string]struct{ live, marked, stacks, want int }{
		"small":                   {live: 40, marked: 10, want: 80},
		"small, with pointers":    {live: 100, marked: 30, want: 180},
		"nearly past being small": {live: 200, marked: 100, want: 120},
		"mostly shelves":          {live: 400, marked: 60, want: 80},
		"large, with pointers":    {live: 700, marked: 500, want: 400},
		"huge, with pointers":     {live: 1500, marked: 900, want: 1500},
		"many waiting requests":   {live: 300, marked: 100, stacks: 60, want: 320},
	} {
		if got := headroom(heap.live<<20, heap.marked<<20, heap.stacks<<20) >> 20; got != heap.want {
			t.Errorf("%s: %d MB, want %d", name, got, heap.want)
		}
	}
}

func TestTheMemoryLimitGrowsWithStateAndNotWithRequests(t *testing.T) {
	for name, heap := range map[string]struct{ inUse, marked, claimed, want int }{
		"idle":          {inUse: 40, marked: 8, want: 791},
		"in a flood":    {inUse: 440, marked: 8, claimed: 400, want: 791},
		"a large state": {inUse: 1600, marked: 1600, want: 3600},
	} {
		if got := memoryLimit(heap.inUse<<20, heap.marked<<20, heap.claimed<<20, 512<<20) >> 20; got != heap.want {
			t.Errorf("%s: %d MB, want %d", name, got, heap.want)
		}
	}
}
