package events

import "github.com/remit-gateway/remit/api"

// PayloadsRead records that an operator was shown what the payload store keeps of some calls.
type PayloadsRead struct {
	By     Actor  `json:"by"`
	Tenant string `json:"tenant"`
	RunID  string `json:"run_id"`
	// Kind is logged_arguments or call_notes.
	Kind string `json:"kind"`
	// CallIDs is empty for a replay, which judges what it reads and shows none of it.
	CallIDs []string `json:"call_ids"`
}

// PayloadsErased is recorded before the first of the entries is destroyed.
type PayloadsErased struct {
	By Actor `json:"by"`
	api.Erasure
	Entries int `json:"entries"`
}

func (*PayloadsRead) Type() string   { return "remit.payloads.read.v1" }
func (*PayloadsErased) Type() string { return "remit.payloads.erased.v1" }
