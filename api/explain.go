package api

import (
	"encoding/json"
	"fmt"
	"strings"
)

// ExplainRequest asks what would be decided for a call, and why. The caller is either a key, or a tenant and a role.
// With neither, it is the key that asks. The call's fields mean what they do in an Intent.
type ExplainRequest struct {
	// KeyID names the key that would make the call.
	KeyID string `json:"key_id,omitempty"`
	// Tenant, Role and Team describe a new key that would make the call. That key states the User, Workspace, Customer
	// and Agent that are given here, so they are trusted.
	Tenant string `json:"tenant,omitempty"`
	Role   string `json:"role,omitempty"`
	Team   string `json:"team,omitempty"`
	// RunID names the run that the call would be part of. If it is empty, the call is the first of a new run.
	RunID string `json:"run_id,omitempty"`

	// Tool is the id of the tool in the policy. It is empty for a model call.
	Tool string `json:"tool,omitempty"`
	// Arguments is the JSON object that the tool would be given. If it is left out, the rules that read arguments are
	// not checked, and are assumed to let the call pass.
	Arguments  json.RawMessage `json:"arguments,omitzero"`
	SchemaHash string          `json:"schema_hash,omitempty"`

	// Model is the model that is called or, for a tool call, the one that chose the tool.
	Model string `json:"model,omitempty"`
	// Operation is the kind of model call. The default is chat.
	Operation       Operation `json:"operation,omitempty"`
	InputTokens     int64     `json:"input_tokens,omitzero"`
	MaxOutputTokens int64     `json:"max_output_tokens,omitzero"`
	WithTools       bool      `json:"with_tools,omitzero"`
	PromptID        string    `json:"prompt_id,omitempty"`

	User      string `json:"user,omitempty"`
	Workspace string `json:"workspace,omitempty"`
	Customer  string `json:"customer,omitempty"`
	Agent     Agent  `json:"agent,omitzero"`
}

// Explanation says what would be decided for a call at this moment, check by check. It grants and reserves nothing.
type Explanation struct {
	// Decision, Reason, Message, Limit and Would are those of the Decision that the call would get. The exceptions are
	// ReasonKeyInactive, for a key whose calls get status 401 and no decision, and ReasonWithheld.
	Decision Verdict `json:"decision"`
	Reason   Reason  `json:"reason,omitempty"`
	Message  string  `json:"message,omitempty"`
	Limit    string  `json:"limit,omitempty"`
	Would    *Would  `json:"would,omitzero"`
	// Reduced is true if a limit would lower the call's arguments.
	Reduced bool `json:"reduced,omitzero"`
	// Caller has the names that the call would have, and says how each would be known.
	Caller Caller `json:"caller,omitzero"`
	// Checks lists every check in the order in which they are made, including those after one that fails.
	Checks []Check `json:"checks"`
	// Approval says who would be asked, if the call would wait for a person.
	Approval *ExplainedApproval `json:"approval,omitzero"`
	// Unknown lists, in sentences, what could not be checked and could still change the decision.
	Unknown []string `json:"unknown"`
	// RegistryVersion is the version of the policy, keys and freezes by which the call was judged.
	RegistryVersion uint64 `json:"registry_version"`
}

// The reasons that only an Explanation has.
const (
	// ReasonKeyInactive means that the key is expired, suspended or revoked.
	ReasonKeyInactive Reason = "key_inactive"
	// ReasonWithheld stands for any reason why a key cannot call a tool or a model, if that key itself asks.
	ReasonWithheld Reason = "withheld"
)

// CheckResult is how one check of a call came out.
type CheckResult string

// The results of a Check.
const (
	CheckPassed CheckResult = "passed"
	// CheckFailed means that the check denies the call.
	CheckFailed CheckResult = "failed"
	// CheckWaits means that the check makes the call wait, for a person or in a queue.
	CheckWaits CheckResult = "waits"
	// CheckObserved means that the check would deny the call or make it wait, and that observing lets it pass.
	CheckObserved CheckResult = "observed"
	// CheckNotApplicable means that the policy has no such rule for this call.
	CheckNotApplicable CheckResult = "not_applicable"
	// CheckUnknown means that the check needs arguments, and none were given.
	CheckUnknown CheckResult = "unknown"
)

// Check is the result of one rule for one call.
type Check struct {
	// Name is the kind of rule, such as scopes, conditions or limit. It is the policy's field, where there is one.
	Name   string      `json:"name"`
	Result CheckResult `json:"result"`
	// Reason is what the check gives as its reason, unless it lets the call pass.
	Reason  Reason `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Place is where the policy has the rule. It is left out if the rule is not in the policy, as a freeze is not.
	Place PolicyPlace `json:"place,omitzero"`
	// Rule is the expression of a condition, or of an approval policy's when.
	Rule string `json:"rule,omitempty"`
	// Budget is the state of a limit before the call.
	Budget *Budget `json:"budget,omitzero"`
}

// PolicyPlace names a part of a policy. It has only a Section if that section lacks the entry that a call needs.
type PolicyPlace struct {
	// Section is a top-level field of the policy, such as tools.
	Section string `json:"section"`
	// ID is the id or the name of an entry of the section.
	ID string `json:"id,omitempty"`
	// Field is a field of the entry. The entry may leave it out, if its default decides.
	Field string `json:"field,omitempty"`
	// Index is the position of a condition in the field's list, from 0.
	Index *int `json:"index,omitzero"`
}

// String returns the place in a form such as tools[crm.search].conditions[0].
func (p PolicyPlace) String() string {
	var text strings.Builder
	text.WriteString(p.Section)
	if p.ID != "" {
		text.WriteString("[" + p.ID + "]")
	}
	if p.Field != "" {
		text.WriteString("." + p.Field)
	}
	if p.Index != nil {
		fmt.Fprintf(&text, "[%d]", *p.Index)
	}
	return text.String()
}

// ExplainedApproval says who would be asked to approve a call.
type ExplainedApproval struct {
	Cause ApprovalCause `json:"cause"`
	// Policy is the name of the approval policy.
	Policy string `json:"policy"`
	// Approvers are the users who could vote, and Quorum is how many of them must approve.
	Approvers    []string `json:"approvers"`
	Quorum       int64    `json:"quorum"`
	SlackChannel string   `json:"slack_channel,omitempty"`
}
