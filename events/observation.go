package events

import (
	"encoding/json"

	"github.com/remit-gateway/remit/api"
)

// Observation is set on a cleared intent that an entry under the policy's observe covers. It has what would otherwise
// have stopped the call, and is empty if nothing would have. The ledger asks nobody to approve such a call.
type Observation struct {
	// Denials has one entry for each check that the call failed, in the order of the checks. The first is the answer
	// that the call would have had.
	Denials []api.Would `json:"denials,omitempty"`
	// Cause is set if the call would have needed approval, had it passed those checks.
	Cause api.ApprovalCause `json:"cause,omitempty"`
	// Unreviewed is set for a tool of an MCP server that has no entry in the policy.
	Unreviewed *UnreviewedTool `json:"unreviewed,omitzero"`
	// Model is set for a model that has no entry in the policy. It is the entry by which the call is priced, in the
	// policy's format. It is recorded because it comes from the built-in price table, which differs between releases.
	Model json.RawMessage `json:"model,omitzero"`
}

// UnreviewedTool identifies a tool that an MCP server offers, and that the policy does not list.
type UnreviewedTool struct {
	Server string `json:"server"`
	// Name is the server's own name for the tool.
	Name string `json:"name"`
	// SchemaHash is the hash of the definition that the server had when the tool was called.
	SchemaHash string `json:"schema_hash"`
	// ReadOnlyHint is the server's own claim that the tool changes nothing.
	ReadOnlyHint bool `json:"read_only_hint,omitzero"`
}
