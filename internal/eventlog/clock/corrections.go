package clock

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// Correction is a clock.corrected event and its position in the log.
type Correction struct {
	events.ClockCorrected
	Position uint64
}

// By is how far the correction moves a time.
func (c Correction) By() time.Duration { return c.To.Sub(c.From) }

// Corrections lists a log's corrections in order. It is never changed in place.
type Corrections []Correction

// Position returns the position of the last correction, or 0.
func (all Corrections) Position() uint64 {
	if len(all) == 0 {
		return 0
	}
	return all[len(all)-1].Position
}

// With returns the list with a commit's correction added, if the commit has a new one.
func (all Corrections) With(commit *events.Commit) (_ Corrections, added bool) {
	if commit.Subject != events.Registry.Subject() || commit.Position <= all.Position() {
		return all, false
	}
	decoded, _ := commit.Events() // whoever folds the commit reports its damage
	for _, event := range decoded {
		if corrected, ok := event.Data.(*events.ClockCorrected); ok {
			return append(all[:len(all):len(all)], Correction{*corrected, commit.Position}), true
		}
	}
	return all, false
}

// Offset returns how far to move a time that was taken by a writer who had read the log up to readTo. Only the
// corrections that the writer had not yet seen apply.
func (all Corrections) Offset(taken time.Time, readTo uint64) (offset time.Duration) {
	for _, c := range all {
		if readTo >= c.Position {
			continue
		}
		if c.After.IsZero() || taken.Add(offset+c.By()).After(c.After) {
			offset += c.By()
		}
	}
	return offset
}

// Apply returns a commit with its times corrected, which is how services fold it.
func (all Corrections) Apply(commit *events.Commit) *events.Commit {
	offset := all.Offset(commit.Time, commit.ReadTo)
	if offset == 0 {
		return commit
	}
	return commit.Moved(offset, func(data events.Data) events.Data { return moveData(data, offset) })
}

// Undone detects a clock that was set back, and then set forward again while Remit was stopped. It returns the size of
// that step, or 0. A step counts as reversed if the log's time has not yet caught up with it, and this process started
// at least that far ahead of the log.
func (all Corrections) Undone(logTime time.Time, now Reading) time.Duration {
	if len(all) == 0 {
		return 0
	}
	last := all[len(all)-1]
	step, startedAt := -last.By(), now.Time.Add(-now.Uptime)
	if step > MaxStepAhead && logTime.Before(last.From) && startedAt.Sub(logTime) >= step {
		return step
	}
	return 0
}

// Describe returns the corrections as `remit status` shows them.
func (all Corrections) Describe() (shown api.ClockCorrections) {
	shown.Total = len(all)
	if len(all) > 0 {
		last := all[len(all)-1]
		shown.Latest = &api.ClockCorrection{Position: last.Position, From: last.From, To: last.To}
	}
	return shown
}
