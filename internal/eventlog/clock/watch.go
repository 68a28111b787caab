package clock

import "time"

// Watch follows a clock from reading to reading, and notices when it jumps.
type Watch struct {
	last Reading
	// Since is the watch's start time, not counting any jump.
	Since time.Time
	// Jump is how far the clock has jumped, or 0 if it has not, or has jumped back to where it was.
	Jump time.Duration
	// jumpedAt is the uptime of the last jump.
	jumpedAt time.Duration
	latest   time.Time
}

// NewWatch starts a watch at a reading. Pass a jump other than 0 if one is known to have happened just before the
// reading.
func NewWatch(first Reading, jump time.Duration) Watch {
	return Watch{last: first, Since: first.Time.Add(-jump), Jump: jump, jumpedAt: first.Uptime}
}

// Read takes the next reading, and returns the time as it would be without the jump. The result never goes back.
func (w *Watch) Read(next Reading) time.Time {
	if step := next.StepSince(w.last); IsJump(step) {
		w.Jump += step
		w.jumpedAt = next.Uptime
	}
	if !IsJump(w.Jump) {
		w.Jump = 0
	}
	w.last = next
	if unmoved := next.Time.Add(-w.Jump); unmoved.After(w.latest) {
		w.latest = unmoved
	}
	return w.latest
}

// SinceJump is the time from the last jump to the last reading.
func (w *Watch) SinceJump() time.Duration { return w.last.Uptime - w.jumpedAt }
