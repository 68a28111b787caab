package app

import (
	"log/slog"
	"math"
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	// gcPercent is the default GOGC. At Go's own default of 100, a flood that fills the memory budget for requests
	// would take more than twice that budget.
	gcPercent = 30
	// ballastBytes keeps a small heap from being collected many times a second. The ballast counts as live heap, so
	// the heap may always grow by gcPercent of it. Nothing touches it, so it takes no physical memory.
	ballastBytes = 320 << 20
	// memoryLimitRatio is the default GOMEMLIMIT, as a part of the memory that the container or the machine has.
	memoryLimitRatio = 0.9
)

var ballast []byte

// setGCDefaults configures the garbage collector, except where GOGC or GOMEMLIMIT is set.
func setGCDefaults() {
	available := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)
	limit, err := memlimit.Set(memlimit.WithProvider(available), memlimit.WithRatio(memoryLimitRatio))
	if err != nil {
		slog.Warn("no default could be set for GOMEMLIMIT", "cause", err)
	}
	if os.Getenv("GOGC") != "" {
		return
	}
	debug.SetGCPercent(gcPercent)
	ballast = make([]byte, ballastBytes)
	// Go counts the ballast against the limit, which is meant for physical memory.
	if size := int64(len(ballast)); limit < math.MaxInt64-size {
		debug.SetMemoryLimit(limit + size)
	}
}
