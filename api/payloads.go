package api

import "encoding/json"

// Payload is the stored copy of one call's arguments. The tool's logging setting decides how much is stored.
type Payload struct {
	CallID string `json:"call_id"`
	// Arguments are the call's arguments. If an approver edited them, these are the edited ones.
	Arguments json.RawMessage `json:"arguments"`
	// Redacted is true if every argument other than the tool's visible_arguments is replaced by a digest.
	Redacted bool `json:"redacted"`
}

// Erasure is a request to destroy the stored payloads that match every field that is set. At least one field is
// required.
type Erasure struct {
	Tenant string `json:"tenant,omitempty"`
	RunID  string `json:"run_id,omitempty"`
	User   string `json:"user,omitempty"`
}

// Covers reports whether the erasure applies to a payload of this tenant, run and user. An email address matches in any
// letter case.
func (e Erasure) Covers(tenant, runID, user string) bool {
	hasUser := e.User == "" || CanonicalUser(e.User) == CanonicalUser(user)
	return (e.Tenant == "" || e.Tenant == tenant) && (e.RunID == "" || e.RunID == runID) && hasUser
}

// Erased is the response to an Erasure.
type Erased struct {
	// Erased counts the payloads that this request destroyed.
	Erased int `json:"erased"`
	// Remaining counts the payloads that the request ran out of time for. If it is above 0, send the erasure again.
	Remaining int `json:"remaining"`
}
