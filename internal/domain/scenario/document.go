package scenario

import (
	"encoding/json"
	"slices"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// The comments in this file become the descriptions in schemas/policy-tests.json. A field is required unless its tag has
// omitempty or omitzero.

// Document is a file of tests of a policy, for remit policy test.
type Document struct {
	// The version of the file format. If it is given, it must be 1.
	Version *int64 `json:"version,omitzero"`
	// The tests. Each starts with no keys, runs or counts.
	Tests []Test `json:"tests"`
}

// Test is a sequence of calls, with the answers that they must get.
type Test struct {
	// What the test shows. It must be unique in its file.
	Name string `json:"name"`
	// The key that makes the calls, unless a step has its own.
	Key Key `json:"key"`
	// The time at which the test starts. The default is 2030-01-01T09:00:00Z.
	Start *policy.Time `json:"start,omitzero"`
	// Whether every tenant is observed for the first 90 days of the test. The policy's own observe entries never apply.
	Observe bool `json:"observe,omitzero"`
	// A task from which the test's key may spend.
	Task *Task `json:"task,omitzero"`
	// What happens, in order. The test ends at the first step that fails.
	Steps []Step `json:"steps"`
}

// Key describes an API key, which is created when it is first used. In one test, equal descriptions mean the same key.
type Key struct {
	// A label that tells apart two keys which are otherwise equal.
	Name string `json:"name,omitempty"`
	// The id of a tenant in the policy.
	Tenant string `json:"tenant"`
	// The name of a role in the policy. A key needs a role or scopes.
	Role string `json:"role,omitempty"`
	// Scopes in addition to the role's.
	Scopes []string `json:"scopes,omitempty"`
	// The key's team.
	Team string `json:"team,omitempty"`
	// The run to which all of the key's calls belong, whichever they name.
	RunID string `json:"run_id,omitempty"`
	Names
	// Makes this the key of a workload that acts for its user, which can do only what both may. The key then needs a user
	// and an agent.
	Person *Person `json:"person,omitzero"`
}

// Person says what an identity rule gives to the person for whom a workload acts.
type Person struct {
	// The name of a role in the policy. A person needs a role or scopes.
	Role string `json:"role,omitempty"`
	// Scopes in addition to the role's.
	Scopes []string `json:"scopes,omitempty"`
	// The person's team. The key's team is the workload's.
	Team string `json:"team,omitempty"`
}

// Names says for whom a call is made. A name on a key is trusted, and a name in a step is only asserted.
type Names struct {
	// The user for whom calls are made. It is trusted on a key, and only asserted in a step.
	User string `json:"user,omitempty"`
	// The agent, as id or id@version.
	Agent string `json:"agent,omitempty"`
	// The customer for whom calls are made.
	Customer string `json:"customer,omitempty"`
	// The workspace in which calls are made.
	Workspace string `json:"workspace,omitempty"`
}

// Task is a budget for purchases.
type Task struct {
	// An ISO 4217 code, or USDC.
	Currency string `json:"currency"`
	// The budget, in minor units such as cents.
	BudgetMinor int64 `json:"budget_minor"`
	// The most that one purchase may be for.
	MaxTokenMinor *int64 `json:"max_token_minor,omitzero"`
	// Gives the budget anew each calendar day, week, month, quarter or year, in UTC.
	Every string `json:"every,omitempty"`
}

// Purchase asks for a spend token from the test's task. If it is allowed, it counts as spent in full.
type Purchase struct {
	// The id of the merchant.
	MerchantID string `json:"merchant_id"`
	// The token's ceiling, in minor units such as cents.
	AmountCeilingMinor int64 `json:"amount_ceiling_minor"`
	// The default is the task's currency.
	Currency string `json:"currency,omitempty"`
	// How many times the token can be used. The default is 1.
	MaxUses *int64 `json:"max_uses,omitzero"`
	// What the purchase is for.
	Memo string `json:"memo,omitempty"`
	// The number of its order or invoice.
	OrderReference string `json:"order_reference,omitempty"`
}

// Delegation creates a key for a sub-agent, in the step's run.
type Delegation struct {
	// The sub-agent's name, by which later steps refer to it with as.
	Agent string `json:"agent"`
	// The scopes that it gets. The default is all of its parent's tools and models.
	Scopes []string `json:"scopes,omitempty"`
	// The most that it may spend. As a limit, this is named AGENT:max_cost_usd.
	MaxCostUSD *api.USD `json:"max_cost_usd,omitzero"`
	// How long its key is valid. The default is 1h.
	TTL policy.Duration `json:"ttl,omitzero"`
}

// Step does one thing, which is given by tool, model, spend, delegate, approve, deny, retry, complete or wait.
type Step struct {
	// Calls the tool with this id.
	Tool string `json:"tool,omitempty"`
	// The tool's arguments.
	Arguments json.RawMessage `json:"arguments,omitzero"`
	// The hash of the tool's schema, as the caller knows it.
	SchemaHash string `json:"schema_hash,omitempty"`

	// Calls the model with this id. Beside tool, it names the model that chose the tool.
	Model string `json:"model,omitempty"`
	// The kind of model call. The default is chat.
	Operation Operation `json:"operation,omitempty"`
	// The size of a model call's input. Required for a model call.
	InputTokens *int64 `json:"input_tokens,omitzero"`
	// The output cap of a model call. The default is the model's maximum.
	MaxOutputTokens int64 `json:"max_output_tokens,omitzero"`
	// Whether the model may call tools.
	WithTools bool `json:"with_tools,omitzero"`
	// The human prompt that a chat call serves. A new one starts the loop depth again.
	PromptID string `json:"prompt_id,omitempty"`

	// Asks for a purchase.
	Spend *Purchase `json:"spend,omitzero"`

	// Creates a key for a sub-agent.
	Delegate *Delegation `json:"delegate,omitzero"`
	// The sub-agent of an earlier step that makes this call or delegation, in place of the test's key.
	As string `json:"as,omitempty"`

	// A name by which later steps refer to this call.
	ID string `json:"id,omitempty"`
	// The key that makes this call, in place of the test's. It inherits nothing from that key.
	Key *Key `json:"key,omitzero"`
	// The id of the call's run. The default is run-1.
	Run string `json:"run,omitempty"`
	Names
	// How many such calls are made. Each must get the expected answer.
	Repeat *int64 `json:"repeat,omitzero"`
	// Leaves an allowed call open, with its hold. By default it is completed at once.
	KeepOpen bool `json:"keep_open,omitzero"`
	Completion

	// The user who approves a pending call. The agent then asks again.
	Approve string `json:"approve,omitempty"`
	// The user who denies a pending call. The agent then asks again.
	Deny string `json:"deny,omitempty"`
	// The id of the call that is approved or denied. The default is the latest call.
	Call string `json:"call,omitempty"`
	// The groups that the voter's identity provider puts them in, as the approvers are written, such as group:finance.
	Groups []string `json:"groups,omitempty"`
	// New values for some arguments, which the approver gives with the approval.
	Edit json.RawMessage `json:"edit,omitzero"`
	// Makes the approval standing, so that it covers further calls. {} takes the widest terms that the policy allows.
	Standing *Standing `json:"standing,omitzero"`
	// Whether Remit must refuse the vote or the delegation. By default it must accept it.
	Refused bool `json:"refused,omitzero"`

	// Asks again for the call with this id, as an agent does while its call is pending.
	Retry string `json:"retry,omitempty"`
	// Completes the call with this id, which has keep_open.
	Complete string `json:"complete,omitempty"`
	// Moves the clock forward, such as by 25h.
	Wait policy.Duration `json:"wait,omitzero"`

	// The answer that the call must get. Required unless the step has wait, complete or delegate.
	Expect Verdict `json:"expect,omitempty"`
	// The reason that a denied or pending call must get.
	Reason Reason `json:"reason,omitempty"`
	// The name of the limit that must have stopped the call.
	Limit string `json:"limit,omitempty"`
	// All the arguments that an allowed call must run with, after a limit has lowered them or an approver has edited them.
	RunsWith json.RawMessage `json:"runs_with,omitzero"`
	// What the answer would have been. Required if the call is allowed only because it is observed.
	Would *Would `json:"would,omitzero"`
}

// Completion is what the agent reports of an allowed call. With no cost and no tokens, the whole hold is charged.
type Completion struct {
	// How the call ends. The default is success.
	Outcome Outcome `json:"outcome,omitempty"`
	// The cost that the agent reports.
	CostUSD *api.USD `json:"cost_usd,omitzero"`
	// The size of a model's answer. The call is then charged for this and for input_tokens.
	OutputTokens *int64 `json:"output_tokens,omitzero"`
}

// Would is the answer that an observed call would have had.
type Would struct {
	// Either deny or pending.
	Decision Verdict `json:"decision"`
	// The reason that the answer would have had.
	Reason Reason `json:"reason,omitempty"`
	// The name of the limit that would have stopped the call.
	Limit string `json:"limit,omitempty"`
}

// Verdict is an api.Verdict in a file of tests.
type Verdict api.Verdict

// Choices implements policy.Choice.
func (Verdict) Choices() []string { return texts(api.Allow, api.Deny, api.Pending) }

// Operation is an api.Operation in a file of tests.
type Operation api.Operation

// Choices implements policy.Choice.
func (Operation) Choices() []string { return texts(api.OperationChat, api.OperationEmbeddings) }

// Outcome is an api.Outcome in a file of tests.
type Outcome api.Outcome

// Choices implements policy.Choice.
func (Outcome) Choices() []string {
	return texts(api.OutcomeSuccess, api.OutcomeError, api.OutcomeTimeout, api.OutcomeNotRun)
}

// Reason is an api.Reason in a file of tests.
type Reason api.Reason

// Choices implements policy.Choice.
func (Reason) Choices() []string { return slices.Concat(reasons[api.Deny], reasons[api.Pending]) }

// reasons lists, by verdict, the reasons that a step can get.
var reasons = map[api.Verdict][]string{
	api.Deny: texts(
		api.ReasonUnknownTool, api.ReasonUnknownModel, api.ReasonToolDisabled, api.ReasonToolBlocked, api.ReasonMissingScope,
		api.ReasonTenantNotAllowed, api.ReasonTeamNotAllowed, api.ReasonUserNotAllowed, api.ReasonAgentNotAllowed,
		api.ReasonModelNotAllowed, api.ReasonInvalidArguments, api.ReasonConditionFailed, api.ReasonSchemaChanged,
		api.ReasonLimitReached, api.ReasonReadOnlyMode, api.ReasonCostDisputed, api.ReasonRunNotAllowed, api.ReasonUndecidable,
		api.ReasonFlowBlocked, api.ReasonPrerequisiteMissing, api.ReasonApprovalDenied, api.ReasonApprovalExpired,
		api.ReasonUnknownTask, api.ReasonMerchantNotAllowed, api.ReasonCurrencyMismatch, api.ReasonCeilingTooHigh,
		api.ReasonTaskBudgetExceeded, api.ReasonSingleUseRail,
	),
	api.Pending: texts(api.ReasonApprovalRequired, api.ReasonQueued),
}

func texts[T ~string](values ...T) (all []string) {
	for _, value := range values {
		all = append(all, string(value))
	}
	return all
}
