package api

import "encoding/json"

// Payload is what a tool's logging has kept of one call's arguments.
type Payload struct {
	CallID string `json:"call_id"`
	// Arguments are an approver's edit, if there was one.
	Arguments json.RawMessage `json:"arguments"`
	// Redacted is true if all but the visible_arguments are digests.
	Redacted bool `json:"redacted"`
}

// Erasure chooses the payloads that have every value that it sets. At least one is required.
type Erasure struct {
	Tenant string `json:"tenant,omitempty"`
	RunID  string `json:"run_id,omitempty"`
	User   string `json:"user,omitempty"`
}

// Covers reports whether the erasure takes what belongs to this tenant, run and user.
func (e Erasure) Covers(tenant, runID, user string) bool {
	return (e.Tenant == "" || e.Tenant == tenant) && (e.RunID == "" || e.RunID == runID) && (e.User == "" || e.User == user)
}

// Erased is the answer to an Erasure.
type Erased struct {
	Erased int `json:"erased"`
	// Remaining is above 0 if the time for one request ran out. Send the erasure again.
	Remaining int `json:"remaining"`
}
