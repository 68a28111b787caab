// Package policy is the policy file as data, and the same policy arranged for judging calls.
package policy

import (
	"encoding/json"

	"github.com/remit-gateway/remit/api"
)

// Document is a policy file. Its JSON is what the log stores. A field without omitempty or omitzero is required.
type Document struct {
	// Version is the version of the file's format: 1.
	Version           int64             `json:"version"`
	Tenants           []Tenant          `json:"tenants,omitempty"`
	Roles             []Role            `json:"roles,omitempty"`
	Models            []Model           `json:"models,omitempty"`
	MCPServers        []MCPServer       `json:"mcp_servers,omitempty"`
	Tools             []Tool            `json:"tools,omitempty"`
	RetentionPolicies []RetentionPolicy `json:"retention_policies,omitempty"`
	Approvers         []Approver        `json:"approvers,omitempty"`
	ApprovalPolicies  []ApprovalPolicy  `json:"approval_policies,omitempty"`
	Limits            []Limit           `json:"limits,omitempty"`
	Merchants         []Merchant        `json:"merchants,omitempty"`
	Spending          *Spending         `json:"spending,omitzero"`
	Rails             *Rails            `json:"rails,omitzero"`
	Webhooks          []Webhook         `json:"webhooks,omitempty"`
}

// AllowList restricts a call to the values that it lists. Left out, it does not restrict; empty, it allows nothing.
type AllowList []string

// Tenant is a customer, business unit or environment whose keys, runs and budgets are its own.
type Tenant struct {
	TenantID string `json:"tenant_id"`
}

// Role is a named set of scopes and conditions that keys share.
type Role struct {
	Name             string          `json:"name"`
	Scopes           []string        `json:"scopes,omitempty"`
	MaxKeyTTL        Duration        `json:"max_key_ttl,omitzero"`
	AllowedRiskTiers []RiskTier      `json:"allowed_risk_tiers,omitzero"`
	Conditions       []RoleCondition `json:"conditions,omitempty"`
}

// Condition must hold for a call to be allowed.
type Condition struct {
	// Require is CEL over arguments, user, agent, model and tenant.
	Require string `json:"require"`
	// Message tells the agent what to change.
	Message string `json:"message,omitempty"`
}

// RoleCondition is a condition on a role's calls of some tools.
type RoleCondition struct {
	// Tools lists ids or patterns such as crm.*. Left out, the condition is on every tool.
	Tools []string `json:"tools,omitempty"`
	Condition
}

// MCPServer is an MCP server whose tools may be registered.
type MCPServer struct {
	ServerID string `json:"server_id"`
	// URL is left out for a server that the setting mcp_commands starts.
	URL       string `json:"url,omitempty"`
	OwnerTeam string `json:"owner_team"`
	// Version blocks the server's tools while it reports another.
	Version             string  `json:"version,omitempty"`
	Auth                MCPAuth `json:"auth,omitempty"`
	Credential          string  `json:"credential,omitempty"`
	CredentialPerTenant bool    `json:"credential_per_tenant,omitzero"`
	// TokenURL and OAuthScopes are for oauth_client_credentials, whose credential is client_id:client_secret.
	TokenURL     string   `json:"token_url,omitempty"`
	OAuthScopes  []string `json:"oauth_scopes,omitempty"`
	LastReviewed Date     `json:"last_reviewed,omitempty"`
	// MayAsk lists what the server may ask of a caller during a call.
	MayAsk []MCPCapability `json:"may_ask,omitempty"`
}

// Tool is a tool that agents may call. All that Remit knows of it is here: its name means nothing.
type Tool struct {
	ToolID      string `json:"tool_id"`
	DisplayName string `json:"display_name,omitempty"`
	Description string `json:"description,omitempty"`
	// Enabled is true if left out.
	Enabled   *bool  `json:"enabled,omitzero"`
	OwnerTeam string `json:"owner_team"`
	OnCall    string `json:"on_call,omitempty"`

	ExecutionType       ExecutionType `json:"execution_type"`
	ServerURL           string        `json:"server_url,omitempty"`
	Credential          string        `json:"credential,omitempty"`
	CredentialPerTenant bool          `json:"credential_per_tenant,omitzero"`
	MCPServer           string        `json:"mcp_server,omitempty"`
	// MCPTool is the tool's name on its server. Left out, it is ToolID, without the server's id and a dot in front.
	MCPTool string `json:"mcp_tool,omitempty"`
	// MCPPrompt makes the entry stand for the server's prompt of this name.
	MCPPrompt string `json:"mcp_prompt,omitempty"`
	// MCPResources makes the entry stand for reading the server's resources with these URIs, each of which may end in *.
	MCPResources     []string     `json:"mcp_resources,omitempty"`
	Sandbox          *api.Sandbox `json:"sandbox,omitzero"`
	DefaultTimeoutMS int64        `json:"default_timeout_ms,omitzero"`

	RiskTier RiskTier `json:"risk_tier"`
	// Reversible is true, if left out, for the first two risk tiers.
	Reversible         *bool              `json:"reversible,omitzero"`
	DataClassification DataClassification `json:"data_classification,omitempty"`

	// RequiredScopes must all be held. Left out, it is tool:<tool_id>.
	RequiredScopes []string  `json:"required_scopes,omitempty"`
	AllowedTenants AllowList `json:"allowed_tenants,omitzero"`
	AllowedTeams   AllowList `json:"allowed_teams,omitzero"`
	AllowedUsers   AllowList `json:"allowed_users,omitzero"`
	// AllowedAgents lists id, for any version, or id@version, where the version may end in *.
	AllowedAgents AllowList `json:"allowed_agents,omitzero"`
	AllowedModels AllowList `json:"allowed_models,omitzero"`

	// InputSchema is a JSON Schema that the arguments must fit.
	InputSchema json.RawMessage `json:"input_schema,omitzero"`
	// SchemaHash pins the tool's definition. Left out, it is the hash of InputSchema.
	SchemaHash string      `json:"schema_hash,omitempty"`
	Conditions []Condition `json:"conditions,omitempty"`

	// CostPerCallUSD is a fixed price, charged whatever is reported.
	CostPerCallUSD *api.USD `json:"cost_per_call_usd,omitzero"`
	// MaxCostPerCallUSD is held for each call, and the reported cost is charged.
	MaxCostPerCallUSD *api.USD `json:"max_cost_per_call_usd,omitzero"`
	MaxCallsPerRun    *int64   `json:"max_calls_per_run,omitzero"`
	MaxCostPerRunUSD  *api.USD `json:"max_cost_per_run_usd,omitzero"`

	// ApprovalPolicy is the name of one, or none.
	ApprovalPolicy string `json:"approval_policy,omitempty"`
	// Summary is what an approver reads, with {name} for an argument.
	Summary           string   `json:"summary,omitempty"`
	VisibleArguments  []string `json:"visible_arguments,omitempty"`
	EditableArguments []string `json:"editable_arguments,omitempty"`

	Logging         Logging `json:"logging,omitempty"`
	SampleRate      float64 `json:"sample_rate,omitzero"`
	RetentionPolicy string  `json:"retention_policy,omitempty"`

	RollbackOwner        string `json:"rollback_owner,omitempty"`
	RollbackInstructions string `json:"rollback_instructions,omitempty"`
	Escalation           string `json:"escalation,omitempty"`
}

// RetentionPolicy says how long a tool's payloads are kept.
type RetentionPolicy struct {
	Name string   `json:"name"`
	Keep Duration `json:"keep"`
}

// Approver is someone who can be asked.
type Approver struct {
	User        string `json:"user"`
	SlackUserID string `json:"slack_user_id,omitempty"`
}

// ApprovalPolicy says who must agree to a call, and when. Fields that are left out come from the one named default.
type ApprovalPolicy struct {
	Name         string   `json:"name"`
	Approvers    []string `json:"approvers,omitzero"`
	Quorum       *int64   `json:"quorum,omitzero"`
	SlackChannel string   `json:"slack_channel,omitempty"`
	ExpiresAfter Duration `json:"expires_after,omitzero"`
	// When is CEL. With neither it nor AfterCalls every call needs approval; with both, either asks for it.
	When            string      `json:"when,omitempty"`
	AfterCalls      *AfterCalls `json:"after_calls,omitzero"`
	EmergencyBypass *bool       `json:"emergency_bypass,omitzero"`
}

// AfterCalls is how many calls, of all the tools under an approval policy, pass without approval.
type AfterCalls struct {
	Count int64 `json:"count"`
	Span
}

// Span says which calls are counted together.
type Span struct {
	// Per is always inside one tenant.
	Per []Dimension `json:"per"`
	// Window is a duration, which slides, or hour, day or month. Only a count per run may have none.
	Window Window `json:"window,omitzero"`
	// TimeZone is the IANA zone of a calendar window. The default is UTC.
	TimeZone string `json:"time_zone,omitempty"`
}

// Limit caps calls, cost or loop depth.
type Limit struct {
	Name  string `json:"name"`
	Match Match  `json:"match,omitzero"`
	// ExceptRoles lists the roles whose calls the limit leaves out.
	ExceptRoles []string `json:"except_roles,omitempty"`
	// Tools lists ids or patterns. Left out, every tool counts, and model calls too.
	Tools []string `json:"tools,omitempty"`
	Span
	MaxCostUSD   *api.USD `json:"max_cost_usd,omitzero"`
	MaxCalls     *int64   `json:"max_calls,omitzero"`
	MaxLoopDepth *int64   `json:"max_loop_depth,omitzero"`

	// WarnAt is a share of the limit, above 0 and at most 1.
	WarnAt   float64          `json:"warn_at,omitzero"`
	OnLimit  OnLimit          `json:"on_limit,omitempty"`
	ExtendBy *Amounts         `json:"extend_by,omitzero"`
	HardMax  *Amounts         `json:"hard_max,omitzero"`
	Reduce   map[string]int64 `json:"reduce,omitempty"`
}

// Match confines a limit to the calls that have every value that it sets.
type Match struct {
	Tenant   string `json:"tenant,omitempty"`
	Customer string `json:"customer,omitempty"`
	Team     string `json:"team,omitempty"`
	Role     string `json:"role,omitempty"`
	Agent    string `json:"agent,omitempty"`
	Model    string `json:"model,omitempty"`
}

// Amounts is a quantity in the units that a limit counts.
type Amounts api.Amounts

// Webhook is an address that is told of events.
type Webhook struct {
	URL        string         `json:"url"`
	Credential string         `json:"credential"`
	Events     []WebhookEvent `json:"events"`
}
