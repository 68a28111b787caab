package policy

import "github.com/remit-gateway/remit/api"

// ToolDefaults has the values that a server's tools get for the fields which their entries leave out. Each field means
// what it does in a tool's entry.
type ToolDefaults struct {
	// Whom to contact when a tool causes trouble.
	OnCall string `json:"on_call,omitempty"`
	// How long a call may take, in milliseconds.
	DefaultTimeoutMS int64 `json:"default_timeout_ms,omitzero"`
	// How much harm the tools can do. With financial or privileged, observing lets no unreviewed tool through.
	RiskTier RiskTier `json:"risk_tier,omitempty"`
	// The most sensitive kind of data that the tools handle.
	DataClassification DataClassification `json:"data_classification,omitempty"`
	// The tenants that may call the tools. If left out, all may; if empty, none may.
	AllowedTenants AllowList `json:"allowed_tenants,omitzero"`
	// A fixed price for each call. Write 0 for tools that are free.
	CostPerCallUSD *api.USD `json:"cost_per_call_usd,omitzero"`
	// The amount that is held for each call of a tool whose cost varies.
	MaxCostPerCallUSD *api.USD `json:"max_cost_per_call_usd,omitzero"`
	// What is kept of a call's arguments after the call has closed.
	Logging Logging `json:"logging,omitempty"`
	// The fraction of calls whose arguments are all kept, with logging: sampled.
	SampleRate float64 `json:"sample_rate,omitzero"`
	// The name of an entry under retention_policies.
	RetentionPolicy string `json:"retention_policy,omitempty"`
	// Who undoes a call that should not have been made.
	RollbackOwner string `json:"rollback_owner,omitempty"`
}
