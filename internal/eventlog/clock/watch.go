package clock

import "time"

// Watch follows a clock from reading to reading, and notices when it jumps.
type Watch struct {
	last Reading
	// Since is when the watch began, by the clock as it was before the jump.
	Since time.Time
	// Jump is how far the clock has jumped, or 0 if it has not, or has jumped back to where it was.
	Jump time.Duration
	// jumpedAt is the uptime of the last jump.
	jumpedAt time.Duration
	reached  time.Time
}

// NewWatch begins at a reading. The jump, if not 0, is one that is known to have come just before it.
func NewWatch(first Reading, jump time.Duration) Watch {
	return Watch{last: first, Since: first.Time.Add(-jump), Jump: jump, jumpedAt: first.Uptime}
}

// Read takes the next reading, and returns the time without the jump. That never goes back.
func (w *Watch) Read(next Reading) time.Time {
	if step := next.StepSince(w.last); IsJump(step) {
		w.Jump, w.jumpedAt = w.Jump+step, next.Uptime
	}
	if !IsJump(w.Jump) {
		w.Jump = 0
	}
	w.last = next
	if unmoved := next.Time.Add(-w.Jump); unmoved.After(w.reached) {
		w.reached = unmoved
	}
	return w.reached
}

// SinceJump is the time from the last jump to the last reading.
func (w *Watch) SinceJump() time.Duration { return w.last.Uptime - w.jumpedAt }
