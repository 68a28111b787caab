package api

import "encoding/json"

// PinStatus says whether the definition that an MCP server offers is the one that the policy pins by its hash.
type PinStatus string

// The statuses of a definition. Only a pinned one can be called.
const (
	// PinUnreviewed means that the policy has no pin for the definition.
	PinUnreviewed PinStatus = "unreviewed"
	// PinPinned means that the definition matches its pin.
	PinPinned PinStatus = "pinned"
	// PinChanged means that the definition differs from its pin.
	PinChanged PinStatus = "changed"
)

// MCPReview compares the tools and prompts that an MCP server offers now with the policy. Its items are the tools.
type MCPReview struct {
	List[MCPDefinition]
	Prompts []MCPDefinition `json:"prompts"`
	// Missing lists the policy's tools that the server does not offer.
	Missing []string `json:"missing"`

	ServerID  string `json:"server_id"`
	OwnerTeam string `json:"owner_team"`
	// Version is the one that the server reports.
	Version string `json:"version"`
	// Warnings lists problems: an overdue review, a version other than the policy's, or a list that could not be read
	// to its end.
	Warnings []string `json:"warnings"`
}

// MCPDefinition is a tool or a prompt, as its server describes it.
type MCPDefinition struct {
	Name       string    `json:"name"`
	SchemaHash string    `json:"schema_hash"`
	Status     PinStatus `json:"status"`
	// ToolID is the id of the tool's entry in the policy, if it has one.
	ToolID     string          `json:"tool_id,omitempty"`
	Definition json.RawMessage `json:"definition"`
	// Pinned is the definition that the policy pins. It is set if the status is changed, and Remit has seen that
	// definition.
	Pinned json.RawMessage `json:"pinned,omitzero"`
}

// The names under which a tool can report the cost and the rollback reference of a call that Remit forwarded to it. An
// HTTP tool uses the response headers, and an MCP tool the keys in its result's _meta.
const (
	CostHeader        = "Remit-Cost-Usd"
	RollbackRefHeader = "Remit-Rollback-Ref"
	CostMeta          = metaPrefix + "cost_usd"
	RollbackRefMeta   = metaPrefix + "rollback_ref"
)

const (
	// DecisionMeta is the _meta key that holds the Decision when Remit answers an MCP call instead of the tool, and
	// when the call ran only because it is observed.
	DecisionMeta = metaPrefix + "decision"
	// AnswerArgument is the extra argument in which a repeated MCP call answers an approver's question. Remit removes
	// it before the tool sees the call.
	AnswerArgument = "remit_answer"

	metaPrefix = "io.github.remit-gateway/"
)
