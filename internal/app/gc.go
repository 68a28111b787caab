package app

import (
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	// gcPercent is the default GOGC. At Go's own default of 100, a flood that fills the memory budget for requests
	// would take twice that budget.
	gcPercent = 50
	// ballastBytes keeps a small heap from being collected many times a second. The ballast counts as live heap, so
	// the heap may always grow by gcPercent of it. Nothing touches it, so it takes no physical memory.
	ballastBytes = 192 << 20
	// memoryLimitRatio is the default GOMEMLIMIT, as a part of the memory that the container or the machine has.
	memoryLimitRatio = 0.9
)

var ballast []byte //nolint:unused // it only has to stay reachable

// setGCDefaults configures the garbage collector, except where GOGC or GOMEMLIMIT is set.
func setGCDefaults() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
		ballast = make([]byte, ballastBytes)
	}
	available := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)
	if _, err := memlimit.Set(memlimit.WithProvider(available), memlimit.WithRatio(memoryLimitRatio)); err != nil {
		slog.Warn("no default could be set for GOMEMLIMIT", "cause", err)
	}
}
