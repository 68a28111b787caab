package events

import "time"

// ClockCorrected says that the clock has jumped, and that the log's time goes on from To where it would have been From.
// Services read the commits whose writers had not read this one as if their times were moved by as much. No stored time changes.
type ClockCorrected struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// After is set if the clock had jumped ahead at a known place. It is the last time before that place, and no time up to it is moved.
	After time.Time `json:"after,omitzero"`
}

func (*ClockCorrected) Type() string { return "remit.clock.corrected.v1" }

// Moved returns a copy of a commit whose time, and those of its events, are moved by a duration, and whose events have the data that
// move gives for theirs. Its bytes and its hash are still those that were stored.
func (c *Commit) Moved(by time.Duration, move func(Data) Data) *Commit {
	decoded, err := c.Events()
	moved := make([]Event, len(decoded))
	for i, event := range decoded {
		moved[i] = Event{ID: event.ID, Time: event.Time.Add(by), Moved: by, Data: move(event.Data)}
	}
	copied := *c
	copied.Time = c.Time.Add(by)
	copied.events = func() ([]Event, error) { return moved, err }
	return &copied
}
