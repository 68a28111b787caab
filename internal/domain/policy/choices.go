package policy

// Choice is a string type with a fixed set of values. The policy file's reader accepts only those, and the JSON Schema
// lists them. A value has a constant below only if code refers to it.
type Choice interface{ Choices() []string }

// RiskTier is how much harm a tool can do.
type RiskTier string

// The risk tiers that code refers to.
const (
	ReadOnly          RiskTier = "read_only"
	ReversibleWrite   RiskTier = "reversible_write"
	IrreversibleWrite RiskTier = "irreversible_write"
	Financial         RiskTier = "financial"
	Privileged        RiskTier = "privileged"
)

func (RiskTier) Choices() []string {
	return []string{
		"read_only", "reversible_write", "irreversible_write", "external_communication", "data_export", "financial", "privileged",
	}
}

// High reports whether the tier is irreversible_write or above, and so needs approval unless a tool says otherwise.
func (t RiskTier) High() bool { return t != ReadOnly && t != ReversibleWrite }

// ExecutionType is where a tool runs.
type ExecutionType string

// The execution types that code refers to.
const (
	Hosted        ExecutionType = "hosted"
	MCP           ExecutionType = "mcp"
	InternalAPI   ExecutionType = "internal_api"
	BrowserWorker ExecutionType = "browser_worker"
	CodeRunner    ExecutionType = "code_runner"
)

func (ExecutionType) Choices() []string {
	return []string{"hosted", "mcp", "internal_api", "browser_worker", "code_runner", "queue_job", "local_sdk"}
}

// DataClassification is the most sensitive kind of data that a tool handles.
type DataClassification string

func (DataClassification) Choices() []string {
	return []string{"public", "internal", "customer_metadata", "customer_content", "secrets", "payment_data", "credentials", "regulated"}
}

// Restricted reports whether stored payloads of this class can be read only with admin:payloads, whatever the logging
// mode.
func (c DataClassification) Restricted() bool {
	return c == "secrets" || c == "credentials" || c == "payment_data"
}

// Logging is what is kept of a call's arguments once it has closed. The default is hashed.
type Logging string

// The logging modes that code refers to.
const (
	LogForbidden Logging = "forbidden"
	LogRedacted  Logging = "redacted"
	LogSampled   Logging = "sampled"
	LogEncrypted Logging = "encrypted"
	LogRetained  Logging = "retained"
)

func (Logging) Choices() []string {
	return []string{"forbidden", "hashed", "redacted", "sampled", "encrypted", "retained"}
}

// KeepsArguments reports whether the mode keeps some or all of the arguments, and not only their digest.
func (l Logging) KeepsArguments() bool {
	return l == LogRedacted || l == LogSampled || l == LogEncrypted || l == LogRetained
}

// Dimension is an attribute of a call by which a limit keeps separate counts. It is an entry of the limit's per.
type Dimension string

// The dimensions.
const (
	PerTenant    Dimension = "tenant"
	PerWorkspace Dimension = "workspace"
	PerTeam      Dimension = "team"
	PerCustomer  Dimension = "customer"
	PerKey       Dimension = "key"
	PerUser      Dimension = "user"
	PerAgent     Dimension = "agent"
	PerRun       Dimension = "run"
	PerTool      Dimension = "tool"
	PerModel     Dimension = "model"
)

func (Dimension) Choices() []string {
	return []string{"tenant", "workspace", "team", "customer", "key", "user", "agent", "run", "tool", "model"}
}

// OnLimit is what happens to a call that would exceed a limit. The default is deny.
type OnLimit string

// The on_limit modes.
const (
	OnLimitDeny        OnLimit = "deny"
	OnLimitSummarize   OnLimit = "summarize"
	OnLimitAskApproval OnLimit = "ask_approval"
	OnLimitQueue       OnLimit = "queue"
	OnLimitReduce      OnLimit = "reduce"
	OnLimitReadOnly    OnLimit = "read_only"
)

func (OnLimit) Choices() []string {
	return []string{"deny", "summarize", "ask_approval", "queue", "reduce", "read_only"}
}

// ModelAPI is the protocol that a model's provider speaks.
type ModelAPI string

// The protocols.
const (
	OpenAI    ModelAPI = "openai"
	Anthropic ModelAPI = "anthropic"
)

func (ModelAPI) Choices() []string { return []string{"openai", "anthropic"} }

// MCPAuth is how Remit signs in to an MCP server. The default is none.
type MCPAuth string

// The kinds of MCPAuth that use a credential.
const (
	AuthBearer MCPAuth = "bearer"
	AuthOAuth  MCPAuth = "oauth_client_credentials"
	// AuthOAuthUser needs one only for a client that was registered by hand.
	AuthOAuthUser MCPAuth = "oauth_user"
)

func (MCPAuth) Choices() []string {
	return []string{"none", "bearer", "oauth_client_credentials", "oauth_user"}
}

// MCPCapability is a kind of request that an MCP server can send to a client.
type MCPCapability string

func (MCPCapability) Choices() []string { return []string{"elicitation", "sampling", "roots"} }

// WebhookEvent is a type of event that can be sent to a webhook.
type WebhookEvent string

func (WebhookEvent) Choices() []string {
	return []string{
		"limit.warned", "freeze.set", "freeze.lifted", "approval.bypassed", "exception.raised", "cost.disputed", "cost.corrected",
		"observe.ending", "observe.ended", "task.overspent",
	}
}
