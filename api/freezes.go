package api

import "time"

// FreezeTarget selects the calls that a freeze stops. A call must match every field that is set.
type FreezeTarget struct {
	// All selects every call.
	All        bool   `json:"all,omitzero"`
	Tenant     string `json:"tenant,omitempty"`
	Agent      string `json:"agent,omitempty"`
	User       string `json:"user,omitempty"`
	Customer   string `json:"customer,omitempty"`
	KeyID      string `json:"key_id,omitempty"`
	RunID      string `json:"run_id,omitempty"`
	TaskID     string `json:"task_id,omitempty"`
	Tool       string `json:"tool,omitempty"`
	Model      string `json:"model,omitempty"`
	MCPServer  string `json:"mcp_server,omitempty"`
	MerchantID string `json:"merchant_id,omitempty"`
}

// FreezeRequest asks for a freeze, which denies all matching calls until it is lifted.
type FreezeRequest struct {
	FreezeTarget
	// Reason tells other operators why. It is stored encrypted, outside the log, and is not shown to agents.
	Reason string `json:"reason"`
}

// Freeze is a freeze that is in force.
type Freeze struct {
	FreezeID string `json:"freeze_id"`
	FreezeRequest
	CreatedBy string    `json:"created_by"`
	CreatedAt time.Time `json:"created_at"`
	// Warning is set in the answer that sets a freeze, if its tool or model has no entry in the policy.
	Warning string `json:"warning,omitempty"`
}
