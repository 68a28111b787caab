package events

import "github.com/remit-gateway/remit/api"

// PayloadsRead records that an operator read stored payloads of some calls.
type PayloadsRead struct {
	By     Actor  `json:"by"`
	Tenant string `json:"tenant"`
	RunID  string `json:"run_id"`
	// Kind is logged_arguments or call_notes.
	Kind string `json:"kind"`
	// CallIDs lists the calls whose payloads were shown. It is empty for a replay, which evaluates payloads without
	// showing them.
	CallIDs []string `json:"call_ids"`
}

// PayloadsErased records an erasure. It is written before the first payload is destroyed.
type PayloadsErased struct {
	By Actor `json:"by"`
	api.Erasure
	// Entries is the number of payloads to be destroyed.
	Entries int `json:"entries"`
}

// Type returns "remit.payloads.read.v1".
func (*PayloadsRead) Type() string { return "remit.payloads.read.v1" }

// Type returns "remit.payloads.erased.v1".
func (*PayloadsErased) Type() string { return "remit.payloads.erased.v1" }
