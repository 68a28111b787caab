package events

import "time"

// ClockCorrected records a jump of the clock: the log's time continues from To, where it would have been From. Services
// treat every commit whose writer had not yet read this event as if its times were shifted by the difference. No stored
// time changes.
type ClockCorrected struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// After is set if the clock had earlier jumped ahead at a known point. It is the last time before that point, and
	// times up to it are not shifted.
	After time.Time `json:"after,omitzero"`
}

// Type returns "remit.clock.corrected.v1".
func (*ClockCorrected) Type() string { return "remit.clock.corrected.v1" }

// Moved returns a copy of the commit with its time and its events' times shifted by a duration, as after a
// [ClockCorrected]. Each event's data is replaced by what move returns for it. The copy keeps the stored bytes and
// hash.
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
