// Package clock keeps Remit's time correct when a machine's clock jumps. Package runner uses it to detect jumps and to
// apply corrections.
//
// Remit must follow the wall clock, because the tools and merchants that check its permits and tokens do. When the
// clock jumps, the registry appends clock.corrected. Every service then folds the log again, with the earlier times
// moved to fit the new clock. So no service needs its own code for a jump, and anything that expired because of a wrong
// clock comes back.
//
// A correction never lengthens the time between two commits. A state that is folded again therefore still has
// everything that a later event refers to.
package clock

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// MaxStepBack is the largest step back that is not corrected. Remit's time stands still until the clock catches up.
	MaxStepBack = 5 * time.Second
	// MaxStepAhead is the largest step ahead that is not corrected. It counts as time that has passed.
	MaxStepAhead = time.Minute
)

// Reading is a clock at one moment.
type Reading struct {
	Time time.Time
	// Uptime is how long the process has run. It never jumps, so it shows when Time does.
	Uptime time.Duration
}

// Source reads a clock. It is safe for concurrent use.
type Source func() Reading

// StepSince returns how far the clock has been stepped since an earlier reading, apart from the time that has passed.
func (r Reading) StepSince(earlier Reading) time.Duration {
	return r.Time.Sub(earlier.Time) - (r.Uptime - earlier.Uptime)
}

// IsJump reports whether a step of the clock needs a correction.
func IsJump(step time.Duration) bool { return step < -MaxStepBack || step > MaxStepAhead }

var (
	started      = time.Now()
	bootAtStart  = sinceBoot()
	lastMeasured atomic.Pointer[suspension]
)

// suspension caches how long the machine has been suspended in total, and the clock's total step when that was
// measured.
type suspension struct{ step, length time.Duration }

// System reads this machine's clock. The time for which the machine was suspended counts as uptime, so waking is not a jump.
func System() Reading {
	now := time.Now()
	awake := now.Sub(started)
	step := now.UTC().Sub(started) - awake

	// Go's monotonic clock stops during a suspension. Measuring that takes a system call, so it is done only after a step.
	suspended := lastMeasured.Load()
	if suspended == nil || (step-suspended.step).Abs() > time.Second {
		suspended = &suspension{step, max(sinceBoot()-bootAtStart-awake, 0).Truncate(time.Second)}
		lastMeasured.Store(suspended)
	}
	return Reading{Time: now.UTC(), Uptime: awake + suspended.length}
}

// sinceBoot returns the time since the machine started, including suspensions. It returns 0 if the system cannot tell,
// and a suspension then looks like a jump.
func sinceBoot() time.Duration {
	var reading unix.Timespec
	_ = unix.ClockGettime(bootClock, &reading)
	return time.Duration(reading.Nano())
}
