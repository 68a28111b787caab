package api

import "time"

// Label is a label that a run, a key or a user has, with the call that gave it.
type Label struct {
	Label string `json:"label"`
	Tool  string `json:"tool"`
	// CallID, RunID and Time say which call that was, and when it was allowed. They are left out if the label comes with
	// the call that is being judged: from its own tool, or from another hosted tool of the same model call.
	CallID string    `json:"call_id,omitempty"`
	RunID  string    `json:"run_id,omitempty"`
	Time   time.Time `json:"time,omitzero"`
}

// Origin says for a person where the label came from, as in "web.fetch at 2026-12-01 09:30:00 UTC (call_…)". It names
// the call's run if that is not the given one.
func (l Label) Origin(runID string) string {
	if l.CallID == "" {
		return l.Tool + ", in this call"
	}
	origin := l.Tool + " at " + l.Time.UTC().Format("2006-01-02 15:04:05 UTC") + " (" + l.CallID
	if l.RunID != runID {
		origin += ", in the run " + l.RunID
	}
	return origin + ")"
}
