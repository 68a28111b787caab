package api

// Tool is what operators are shown of an entry in the policy.
type Tool struct {
	ToolID        string `json:"tool_id"`
	DisplayName   string `json:"display_name,omitempty"`
	Description   string `json:"description,omitempty"`
	Enabled       bool   `json:"enabled"`
	RiskTier      string `json:"risk_tier"`
	ExecutionType string `json:"execution_type"`
	MCPServer     string `json:"mcp_server,omitempty"`
	OwnerTeam     string `json:"owner_team"`
	OnCall        string `json:"on_call,omitempty"`
	// ApprovalPolicy is empty if the tool is under none.
	ApprovalPolicy string `json:"approval_policy,omitempty"`
	// HoldUSD is its price if FixedPrice is set, and otherwise the most that a call is expected to cost.
	HoldUSD    USD  `json:"hold_usd"`
	FixedPrice bool `json:"fixed_price"`
}
