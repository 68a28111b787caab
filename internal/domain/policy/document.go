package policy

import (
	"encoding/json"

	"github.com/remit-gateway/remit/api"
)

// The comments on Document and on the types in it become the descriptions in schemas/policy.json, which users read in
// their editors, so they use the file's names for things. Run go generate ./schemas after changing one.
//
// The JSON tags define both the file's format and the form that the log stores. A field is required unless its tag has
// omitempty or omitzero.

// Document is a policy file: everything that agents may do and spend. Whatever it does not list is denied.
type Document struct {
	// The version of the file format. It must be 1. If a policy has several files, one of them needs it.
	Version int64 `json:"version"`
	// The customers or parts of your company whose keys, runs and budgets are kept apart.
	Tenants []Tenant `json:"tenants,omitempty"`
	// Named sets of scopes and conditions, which keys are given.
	Roles []Role `json:"roles,omitempty"`
	// The issuers whose tokens prove who a workload or a person is, and the keys that those get.
	IdentityProviders []IdentityProvider `json:"identity_providers,omitempty"`
	// The models that agents may call, with their prices.
	Models []Model `json:"models,omitempty"`
	// The MCP servers that entries under tools may name.
	MCPServers []MCPServer `json:"mcp_servers,omitempty"`
	// The HTTP APIs that entries under tools may name.
	APIServers []APIServer `json:"api_servers,omitempty"`
	// The tools that agents may call. A call of any other tool is denied.
	Tools []Tool `json:"tools,omitempty"`
	// Named periods for which the payloads of a tool's calls are kept.
	RetentionPolicies []RetentionPolicy `json:"retention_policies,omitempty"`
	// The people whom approval policies may name.
	Approvers []Approver `json:"approvers,omitempty"`
	// Who must approve a call, and when.
	ApprovalPolicies []ApprovalPolicy `json:"approval_policies,omitempty"`
	// Caps on cost, calls and loop depth. A call must fit in every limit that applies to it.
	Limits []Limit `json:"limits,omitempty"`
	// Rules that stop some tools, or ask a person about them, once a run has certain labels.
	Flows []Flow `json:"flows,omitempty"`
	// The merchants that agents may pay.
	Merchants []Merchant `json:"merchants,omitempty"`
	// The currencies that agents may spend, and the rules for spend tokens.
	Spending *Spending `json:"spending,omitzero"`
	// How merchants are paid.
	Rails *Rails `json:"rails,omitzero"`
	// The accounts and cost centres in the journal of a closed month.
	Accounting Accounting `json:"accounting,omitzero"`
	// The URLs to which Remit sends events.
	Webhooks []Webhook `json:"webhooks,omitempty"`
	// The tenants and roles for which the policy is, for a time, recorded and not enforced.
	Observe []Observe `json:"observe,omitempty"`
}

// AllowList lists the values that are allowed. If it is left out, every value is allowed; if it is empty, none is.
type AllowList []string

// Tenant is a customer, business unit or environment that has its own keys, runs and budgets.
type Tenant struct {
	// The tenant's id: lower-case words joined by hyphens, such as acme-eu.
	TenantID string `json:"tenant_id"`
}

// Role is a named set of scopes and conditions. A change to a role applies at once to every key that has it.
type Role struct {
	// The name by which keys and limits refer to the role.
	Name string `json:"name"`
	// What the role grants, such as model:chat, tool:crm.* or spend:request. A tool scope may end in _requires_approval
	// or _blocked.
	Scopes []string `json:"scopes,omitempty"`
	// The longest lifetime of a key with this role, such as 30d.
	MaxKeyTTL Duration `json:"max_key_ttl,omitzero"`
	// The risk tiers of the tools that the role may call. If left out, all tiers are allowed.
	AllowedRiskTiers []RiskTier `json:"allowed_risk_tiers,omitzero"`
	// Conditions that the role's tool calls must meet, in addition to each tool's own.
	Conditions []RoleCondition `json:"conditions,omitempty"`
}

// Condition is a rule that must be true for a call to be allowed. A condition that cannot be evaluated denies the call.
type Condition struct {
	// A CEL expression over arguments, user, agent, model and tenant, such as arguments.limit <= 100.
	Require string `json:"require"`
	// What the agent is told when the condition is false. Say what it should change.
	Message string `json:"message,omitempty"`
}

// RoleCondition is a condition that a role's calls of some or all tools must meet.
type RoleCondition struct {
	// Tool ids, or patterns such as crm.*. If left out, the condition applies to every tool.
	Tools []string `json:"tools,omitempty"`
	Condition
}

// MCPServer is an MCP server. Agents can use only those of its tools, prompts and resources that are listed under
// tools.
type MCPServer struct {
	// The id by which a tool's mcp_server refers to this server.
	ServerID string `json:"server_id"`
	// The server's URL. Leave it out for a stdio server, which Remit starts from the setting mcp_commands.
	URL string `json:"url,omitempty"`
	// The team that is responsible for the server.
	OwnerTeam string `json:"owner_team"`
	// The version that the server must report. While it reports another, its tools are blocked.
	Version string `json:"version,omitempty"`
	// How Remit signs in to the server. With oauth_user, it calls as each person, who connects their own account. The
	// default is none.
	Auth MCPAuth `json:"auth,omitempty"`
	// The name of the server's secret, never the secret itself: crm means the environment variable REMIT_SECRET_CRM.
	// With oauth_client_credentials, its value is client_id:client_secret. With oauth_user it is the same, or only
	// the client_id, and Remit registers itself if it is left out.
	Credential string `json:"credential,omitempty"`
	// The names of further secrets. ${secret:NAME} stands for one of them in the path or query of url, in headers, and
	// in a stdio server's command and env.
	Credentials []string `json:"credentials,omitempty"`
	// Headers that are sent with every request to url, such as X-Api-Key: ${secret:crm-key}.
	Headers map[string]string `json:"headers,omitempty"`
	// Whether each tenant has its own secret, such as REMIT_SECRET_CRM__ACME for the tenant acme.
	CredentialPerTenant bool `json:"credential_per_tenant,omitzero"`
	// The OAuth token endpoint, for oauth_client_credentials. With oauth_user, it is needed only if it is at another
	// origin than the issuer.
	TokenURL string `json:"token_url,omitempty"`
	// The issuer of the server's authorization server, for oauth_user. It is needed if that is at another origin than url.
	OAuthIssuer string `json:"oauth_issuer,omitempty"`
	// The OAuth scopes to ask for. With oauth_user, the default is those that the server asks for.
	OAuthScopes []string `json:"oauth_scopes,omitempty"`
	// The day on which someone last reviewed the server, such as 2026-12-01. Remit warns after 180 days.
	LastReviewed Date `json:"last_reviewed,omitempty"`
	// The kinds of request that the server may send to the client during a call. By default it may send none.
	MayAsk []MCPCapability `json:"may_ask,omitempty"`
	// Values for the fields that the entries of the server's tools leave out.
	Defaults *ToolDefaults `json:"defaults,omitzero"`
}

// Tool is a tool that agents may call. Remit decides by these fields alone, and infers nothing from the tool's name or
// description.
type Tool struct {
	// The tool's id: letters, digits, _ and -, in parts joined by dots, such as crm.create_ticket.
	ToolID string `json:"tool_id"`
	// A name for people to read.
	DisplayName string `json:"display_name,omitempty"`
	// What the tool does.
	Description string `json:"description,omitempty"`
	// Set this to false to deny every call of the tool. The default is true.
	Enabled *bool `json:"enabled,omitzero"`
	// The team that is responsible for the tool. The default is its server's owner_team.
	OwnerTeam string `json:"owner_team"`
	// Whom to contact when the tool causes trouble.
	OnCall string `json:"on_call,omitempty"`

	// Where the tool runs. The default is mcp with mcp_server, and internal_api with api_server.
	ExecutionType ExecutionType `json:"execution_type"`
	// The URL at which Remit itself calls an internal_api tool.
	// If it is a secret, write ${secret:NAME} here, and put it in that credential.
	ServerURL string `json:"server_url,omitempty"`
	// The name of the secret that is sent to server_url, never the secret itself: crm means the environment variable
	// REMIT_SECRET_CRM.
	Credential string `json:"credential,omitempty"`
	// Whether each tenant has its own secret, such as REMIT_SECRET_CRM__ACME for the tenant acme.
	CredentialPerTenant bool `json:"credential_per_tenant,omitzero"`
	// The server_id of the API that an internal_api tool is an operation of, in place of server_url.
	APIServer string `json:"api_server,omitempty"`
	// The method and path of the operation, and where its arguments go. Required with api_server.
	Request *Request `json:"request,omitzero"`
	// What remit tools import found for the operation, so that it can tell a change of the API from an edit of this entry.
	OperationHash string `json:"operation_hash,omitempty"`
	// The server_id of the tool's MCP server. Required for an mcp tool. The tool takes the fields that it leaves out from
	// that server's defaults.
	MCPServer string `json:"mcp_server,omitempty"`
	// The tool's name on its MCP server. The default is tool_id, without the server's id and a dot in front.
	MCPTool string `json:"mcp_tool,omitempty"`
	// The name of a prompt on the MCP server. Set it to make this entry stand for that prompt instead of a tool.
	MCPPrompt string `json:"mcp_prompt,omitempty"`
	// URIs of resources on the MCP server, each of which may end in *. Set them to make this entry stand for reading
	// those resources instead of a tool.
	MCPResources []string `json:"mcp_resources,omitempty"`
	// What the tool may reach while it runs. It is copied into the permit. Required for code_runner and browser_worker.
	Sandbox *api.Sandbox `json:"sandbox,omitzero"`
	// How long a call may take, in milliseconds. The default is 30 seconds.
	DefaultTimeoutMS int64 `json:"default_timeout_ms,omitzero"`

	// How much harm the tool can do. Every tier but read_only and reversible_write needs approval by default.
	RiskTier RiskTier `json:"risk_tier"`
	// Whether a call can be undone. The default is true for read_only and reversible_write, and false for other tiers.
	Reversible *bool `json:"reversible,omitzero"`
	// The most sensitive kind of data that the tool handles. For secrets, credentials and payment_data, only a key with
	// admin:payloads can read what is kept of a call.
	DataClassification DataClassification `json:"data_classification,omitempty"`
	// The labels that a run takes when a call of the tool is allowed, such as untrusted. Flows refer to them. The
	// data_classification is a label too.
	Labels []string `json:"labels,omitzero"`

	// The scopes that a key needs to call the tool. It needs all of them. The default is tool:<tool_id>.
	RequiredScopes []string `json:"required_scopes,omitempty"`
	// The tenants that may call the tool. If left out, all may; if empty, none may.
	AllowedTenants AllowList `json:"allowed_tenants,omitzero"`
	// The teams that may call the tool. If left out, all may; if empty, none may.
	AllowedTeams AllowList `json:"allowed_teams,omitzero"`
	// The users for whom the tool may be called. If left out, all are allowed; if empty, none is. A user whom the call
	// only asserts does not match.
	AllowedUsers AllowList `json:"allowed_users,omitzero"`
	// The agents that may call the tool: an id for any version, or id@version, where the version may end in *. If left
	// out, all may; if empty, none may.
	AllowedAgents AllowList `json:"allowed_agents,omitzero"`
	// The models that may choose the tool. If left out, all may; if empty, none may.
	AllowedModels AllowList `json:"allowed_models,omitzero"`

	// A JSON Schema that the arguments must satisfy. Formats are enforced, and a $ref must point inside the schema.
	InputSchema json.RawMessage `json:"input_schema,omitzero"`
	// The hash that pins the tool's definition. Required for an MCP tool or prompt; remit mcp review prints it. For
	// other tools the default is the hash of input_schema.
	SchemaHash string `json:"schema_hash,omitempty"`
	// Conditions that every call of the tool must meet.
	Conditions []Condition `json:"conditions,omitempty"`
	// Calls that must have completed with success, in the same run, before this tool may be called. All are needed.
	Requires []Requirement `json:"requires,omitempty"`

	// A fixed price for each call, charged whatever cost is reported. Write 0 for a free tool. Either this or
	// max_cost_per_call_usd is required.
	CostPerCallUSD *api.USD `json:"cost_per_call_usd,omitzero"`
	// The amount that is held for each call of a tool whose cost varies. The cost that is reported afterwards is
	// charged.
	MaxCostPerCallUSD *api.USD `json:"max_cost_per_call_usd,omitzero"`
	// How many times one run may call this tool.
	MaxCallsPerRun *int64 `json:"max_calls_per_run,omitzero"`
	// How much one run may spend on this tool.
	MaxCostPerRunUSD *api.USD `json:"max_cost_per_run_usd,omitzero"`

	// The name of an approval policy, or none for no approval. The default is none for read_only and reversible_write,
	// and the policy named default for other tiers.
	ApprovalPolicy string `json:"approval_policy,omitempty"`
	// The text that an approver reads, in which {name} stands for an argument. Required if a call can need approval.
	Summary string `json:"summary,omitempty"`
	// The arguments that approvers are shown and that logging: redacted keeps. The others appear as digests.
	VisibleArguments []string `json:"visible_arguments,omitempty"`
	// The arguments that an approver may change.
	EditableArguments []string `json:"editable_arguments,omitempty"`

	// What is kept of a call's arguments after the call has closed. The default is hashed, which keeps only a digest.
	Logging Logging `json:"logging,omitempty"`
	// The fraction of calls whose arguments are all kept, such as 0.1. Required with logging: sampled.
	SampleRate float64 `json:"sample_rate,omitzero"`
	// The name of an entry under retention_policies. Required if the logging mode keeps arguments.
	RetentionPolicy string `json:"retention_policy,omitempty"`

	// Who undoes a call that should not have been made. Required unless the tool is read_only. The default is its
	// server's owner_team.
	RollbackOwner string `json:"rollback_owner,omitempty"`
	// How to undo a call.
	RollbackInstructions string `json:"rollback_instructions,omitempty"`
	// A note on whom to escalate to. Remit only stores it.
	Escalation string `json:"escalation,omitempty"`
}

// RetentionPolicy says how long a tool's payloads are kept.
type RetentionPolicy struct {
	// The name by which a tool's retention_policy refers to this entry.
	Name string `json:"name"`
	// How long payloads are kept, such as 30d.
	Keep Duration `json:"keep"`
}

// Approver is a person who can be asked to approve calls.
type Approver struct {
	// The person's user name, as their key states it.
	User string `json:"user"`
	// The person's Slack member ID, such as U012AB3CD, which lets them vote in Slack.
	SlackUserID string `json:"slack_user_id,omitempty"`
}

// ApprovalPolicy says who must approve a call, and when. It inherits the fields that it leaves out from the approval
// policy named default.
type ApprovalPolicy struct {
	// The name by which a tool's approval_policy refers to this entry.
	Name string `json:"name"`
	// Users who are listed under approvers. The entry requester stands for the user whom the agent acts for, and
	// group:NAME for the members of an identity provider's group.
	Approvers []string `json:"approvers,omitzero"`
	// How many different people must approve. The default is 1.
	Quorum *int64 `json:"quorum,omitzero"`
	// The ID of the Slack channel in which approvers are asked, such as C012AB3CD.
	SlackChannel string `json:"slack_channel,omitempty"`
	// How long approvers have to answer, and how long the agent then has to make the call. The default is 30m.
	ExpiresAfter Duration `json:"expires_after,omitzero"`
	// A CEL expression: a call needs approval if it is true. With neither when nor after_calls, every call needs
	// approval. With both, either one is enough to ask for it.
	When string `json:"when,omitempty"`
	// Lets a number of calls pass without approval, and asks for approval of the calls after them.
	AfterCalls *AfterCalls `json:"after_calls,omitzero"`
	// Whether a key with the scope approval:emergency may let a call through without the approvers.
	EmergencyBypass *bool `json:"emergency_bypass,omitzero"`
	// Lets approvers approve further calls of the same tool in the same run. It is never inherited.
	Standing *Standing `json:"standing,omitzero"`
}

// AfterCalls says how many calls pass without approval. The calls of all tools under the approval policy are counted
// together.
type AfterCalls struct {
	// The number of calls that pass without approval.
	Count int64 `json:"count"`
	Span
}

// Span says which calls are counted together.
type Span struct {
	// What to keep separate counts for: with [user], each user has one. Every count is inside one tenant. A limit
	// may also name an argument, such as arguments.order_id.
	Per []Dimension `json:"per"`
	// The period of a count: hour, day or month on the calendar, or a duration such as 15m for a sliding window. Only a
	// count per run may leave it out.
	Window Window `json:"window,omitzero"`
	// The IANA time zone of a calendar window, such as Europe/Berlin. The default is UTC.
	TimeZone string `json:"time_zone,omitempty"`
}

// Limit caps the cost, the number of calls, the loop depth, the total of an argument or the repeats of a call.
type Limit struct {
	// The limit's name. Changing the name, per, sum or window resets its count; changing a maximum does not.
	Name string `json:"name"`
	// Restricts the limit to some calls.
	Match Match `json:"match,omitzero"`
	// The roles whose calls the limit does not count.
	ExceptRoles []string `json:"except_roles,omitempty"`
	// Tool ids, or patterns such as crm.*. If left out, the limit counts every tool, and model calls too.
	Tools []string `json:"tools,omitempty"`
	Span
	// The maximum cost. What is held for open calls counts as well as what has been charged.
	MaxCostUSD *api.USD `json:"max_cost_usd,omitzero"`
	// The maximum number of calls.
	MaxCalls *int64 `json:"max_calls,omitzero"`
	// How many times a run may go from a model to a tool and back. It needs per: [run].
	MaxLoopDepth *int64 `json:"max_loop_depth,omitzero"`
	// The argument to add up, such as arguments.amount. Its number is recorded in the log. It needs tools and max_sum.
	Sum string `json:"sum,omitempty"`
	// The maximum total of that argument. Open calls count as well as those that have ended.
	MaxSum *api.Quantity `json:"max_sum,omitzero"`
	// How many times in a row a run may call the same tool with the same arguments. It needs run in per.
	MaxRepeats *int64 `json:"max_repeats,omitzero"`

	// Set this to true to try the limit out. It then counts calls and records which it would have stopped, but stops none.
	Observe bool `json:"observe,omitzero"`
	// The fraction of the limit, such as 0.8, at which Remit records a limit.warned event.
	WarnAt float64 `json:"warn_at,omitzero"`
	// What happens to a call that would exceed the limit. The default is deny.
	OnLimit OnLimit `json:"on_limit,omitempty"`
	// With on_limit: ask_approval, how much each approval adds to the limit.
	ExtendBy *Amounts `json:"extend_by,omitzero"`
	// With on_limit: reduce or read_only, the total beyond which every call is denied.
	HardMax *Amounts `json:"hard_max,omitzero"`
	// With on_limit: reduce, the highest value that each named argument may have once the limit is reached.
	Reduce map[string]int64 `json:"reduce,omitempty"`
}

// Match restricts a limit to the calls that have all of the given values. Values are exact ids, not patterns.
type Match struct {
	// The id of a tenant that is listed under tenants.
	Tenant string `json:"tenant,omitempty"`
	// The id of a customer, whether the key states it or the call only asserts it.
	Customer string `json:"customer,omitempty"`
	// The team that the key states.
	Team string `json:"team,omitempty"`
	// The name of a role that is listed under roles.
	Role string `json:"role,omitempty"`
	// The id of an agent, without a version, whether the key states it or the call only asserts it.
	Agent string `json:"agent,omitempty"`
	// The id of a model that is listed under models.
	Model string `json:"model,omitempty"`
	// The name of a user. Calls that only assert it are limited too, but in a count of their own, so that they cannot use
	// up the user's.
	User string `json:"user,omitempty"`
}

// Amounts is a quantity in the units that a limit counts.
type Amounts struct {
	// An amount in US dollars, for a limit that has max_cost_usd.
	CostUSD *api.USD `json:"cost_usd,omitzero"`
	// A number of calls, for a limit that has max_calls.
	Calls *int64 `json:"calls,omitzero"`
	// A number of rounds from a model to a tool and back, for a limit that has max_loop_depth.
	LoopDepth *int64 `json:"loop_depth,omitzero"`
	// An amount of the argument that is added up, for a limit that has max_sum.
	Sum *api.Quantity `json:"sum,omitzero"`
	// A number of identical calls in a row, for a limit that has max_repeats.
	Repeats *int64 `json:"repeats,omitzero"`
}

// Webhook is a URL to which Remit sends events, signed as Standard Webhooks.
type Webhook struct {
	// The URL to which the events are sent.
	// If it is a secret, write ${secret:NAME} here, and put it in that credential.
	URL string `json:"url"`
	// The name of the signing secret, never the secret itself: alerts means the environment variable
	// REMIT_SECRET_ALERTS.
	Credential string `json:"credential"`
	// The types of event to send.
	Events []WebhookEvent `json:"events"`
}
