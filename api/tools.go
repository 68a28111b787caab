package api

// Tool describes a tool in the policy, for operators.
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
	// ApprovalPolicy is empty if no approval policy applies to the tool.
	ApprovalPolicy string `json:"approval_policy,omitempty"`
	// HoldUSD is the amount reserved for each call. It is the tool's price if FixedPrice is true, and otherwise the
	// highest expected cost.
	HoldUSD    USD  `json:"hold_usd"`
	FixedPrice bool `json:"fixed_price"`
}
