package api

import "encoding/json"

// PinStatus is how a definition on an MCP server stands to the policy.
type PinStatus string

// The statuses. Only what is pinned can be called.
const (
	PinUnreviewed PinStatus = "unreviewed"
	PinPinned     PinStatus = "pinned"
	PinChanged    PinStatus = "changed"
)

// MCPReview is what an MCP server offers now.
type MCPReview struct {
	List[MCPDefinition]
	Prompts []MCPDefinition `json:"prompts"`
	// Missing lists the policy's tools that the server does not offer.
	Missing []string `json:"missing"`

	ServerID  string `json:"server_id"`
	OwnerTeam string `json:"owner_team"`
	// Version is the one that the server reports.
	Version string `json:"version"`
	// Warnings says what is amiss: a stale review, another version than the policy's, or a list that could not be read to its end.
	Warnings []string `json:"warnings"`
}

// MCPDefinition is a tool or a prompt, as its server describes it.
type MCPDefinition struct {
	Name       string    `json:"name"`
	SchemaHash string    `json:"schema_hash"`
	Status     PinStatus `json:"status"`
	// ToolID is that of its entry in the policy, if it has one.
	ToolID     string          `json:"tool_id,omitempty"`
	Definition json.RawMessage `json:"definition"`
	// Pinned is the definition that a changed one is pinned to, if Remit has ever seen that.
	Pinned json.RawMessage `json:"pinned,omitzero"`
}

// What a tool may tell Remit of a call that Remit has forwarded: in a response's header, or in an MCP result's _meta.
const (
	CostHeader        = "Remit-Cost-Usd"
	RollbackRefHeader = "Remit-Rollback-Ref"
	CostMeta          = metaPrefix + "cost_usd"
	RollbackRefMeta   = metaPrefix + "rollback_ref"
)

const (
	// DecisionMeta holds the Decision, in the _meta of a result that Remit gives in the tool's place.
	DecisionMeta = metaPrefix + "decision"
	// AnswerArgument is the argument in which a repeated call answers an approver's question. The tool never sees it.
	AnswerArgument = "remit_answer"

	metaPrefix = "io.github.remit-gateway/"
)
