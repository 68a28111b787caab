package api

// Access is one page of the answer to who could call a tool, or to what could be done in a person's name. It says what
// the policy, the keys and the freezes allow now. Limits and flows can still stop a call that it lists.
type Access struct {
	// Tool or User is what was asked about.
	Tool string `json:"tool,omitempty"`
	User string `json:"user,omitempty"`
	// Items may be short, or even empty, on a page that is not the last.
	Items      []AccessPath `json:"items"`
	NextCursor *string      `json:"next_cursor" jsonschema:"nullable"`
	// Person is set on the first page of the answer about a user.
	Person *PersonAccess `json:"person,omitzero"`
	// RegistryVersion is the version of the policy, keys and freezes that the page describes.
	RegistryVersion uint64 `json:"registry_version"`
}

// AccessKind is the kind of an AccessPath.
type AccessKind string

// The kinds of AccessPath.
const (
	// AccessRole stands for a new key with a role.
	AccessRole AccessKind = "role"
	// AccessIdentityRule stands for the key that a rule under identity_providers would give.
	AccessIdentityRule AccessKind = "identity_rule"
	// AccessRuleForPerson stands for the key that a workload's rule would give together with a person's.
	AccessRuleForPerson AccessKind = "rule_for_person"
	// AccessKey is an active key.
	AccessKey AccessKind = "key"
	// AccessKeyForPerson is the active key of a workload that acts for a person.
	AccessKeyForPerson AccessKind = "key_for_person"
	// AccessSubAgent is an active key that another key has delegated.
	AccessSubAgent AccessKind = "sub_agent"
	// AccessKeyCreator is an operator's key, or the rule that would give one, which could create a key with the access.
	// The path has the operator's names.
	AccessKeyCreator AccessKind = "key_creator"
)

// AccessPath is one way to call a tool, or to act in a person's name.
type AccessPath struct {
	Kind AccessKind `json:"kind"`
	// Tenant is empty for an operator of all tenants.
	Tenant string `json:"tenant,omitempty"`
	Role   string `json:"role,omitempty"`
	// PersonRole is the person's role, if a workload acts for them. Role is then the workload's.
	PersonRole  string `json:"person_role,omitempty"`
	KeyID       string `json:"key_id,omitempty"`
	ParentKeyID string `json:"parent_key_id,omitempty"`
	// Rules has the identity rule that would give the key. For a workload that acts for a person it has the workload's
	// and then the person's.
	Rules []AccessRule `json:"rules,omitempty"`
	// Caller has the names that the calls would have, and says how each would be known.
	Caller

	// Reach is set in the answer about a tool.
	Reach *Reach `json:"reach,omitzero"`

	// Tools, Models and Scopes are set in the answer about a user. Scopes has the operator scopes, and those such as
	// spend:request and delegate that name neither a tool nor a model. For a key creator it has all that a new key could
	// be given.
	Tools  []Reach  `json:"tools,omitempty"`
	Models []Reach  `json:"models,omitempty"`
	Scopes []string `json:"scopes,omitempty"`
	// LeftOut counts the tools and models that did not fit in the answer.
	LeftOut int `json:"left_out,omitzero"`
	// ObservesUnlisted is true if observing also lets calls through of tools that the policy does not list.
	ObservesUnlisted bool `json:"observes_unlisted,omitzero"`
	// Approves names the approval policies under which the key could vote on others' calls, and Confirms those under which
	// it could confirm the user's own.
	Approves []string `json:"approves,omitempty"`
	Confirms []string `json:"confirms,omitempty"`
}

// AccessRule identifies a rule under identity_providers, and says whose tokens it matches.
type AccessRule struct {
	Provider string `json:"provider"`
	// Index is the rule's position among the provider's rules, from 0.
	Index int    `json:"index"`
	Group string `json:"group,omitempty"`
	When  string `json:"when,omitempty"`
}

// ReachResult says what would happen to a call that has the right arguments.
type ReachResult string

// The results of a Reach. A call that the policy denies has none, and is not listed.
const (
	ReachAllowed       ReachResult = "allowed"
	ReachNeedsApproval ReachResult = "needs_approval"
	// ReachObserved means that the policy denies the call or makes it wait, and that only observing lets it through.
	ReachObserved ReachResult = "observed"
	// ReachFrozen means that a freeze stops a call that would otherwise have one of the other results.
	ReachFrozen ReachResult = "frozen"
)

// Reach says on which terms a tool or a model could be called.
type Reach struct {
	// ID is the tool's or the model's.
	ID     string      `json:"id"`
	Result ReachResult `json:"result"`
	// Conditions has the expressions that a call must satisfy.
	Conditions []string `json:"conditions,omitempty"`
	// ApprovalPolicy is set if some or all calls wait for a person. If only some do, ApprovalWhen says which.
	ApprovalPolicy string   `json:"approval_policy,omitempty"`
	ApprovalWhen   []string `json:"approval_when,omitempty"`
	// Needs has what the key or the call must have besides, such as "a user among allowed_users".
	Needs []string `json:"needs,omitempty"`
	// Observing is true while the caller is observed. The conditions, approvals and needs above are then not enforced.
	Observing bool `json:"observing,omitzero"`
	// Reason is what the policy says of a call that observing lets through.
	Reason   Reason `json:"reason,omitempty"`
	FreezeID string `json:"freeze_id,omitempty"`
}

// PersonAccess has what holds for a person, whichever key is used.
type PersonAccess struct {
	// Approves names the approval policies that list the person by name, and Confirms those that list the requester. To
	// vote, they need a Slack account or a key with approval:decide.
	Approves []string `json:"approves"`
	Confirms []string `json:"confirms"`
	// SlackUserID is the Slack account from which they can vote without a key.
	SlackUserID string `json:"slack_user_id,omitempty"`
	// Standing has the active standing approvals that cover calls in their name, or that they granted.
	Standing []StandingApproval `json:"standing"`
	// Connections names the MCP servers at which they have connected an account.
	Connections []AccessConnection `json:"connections"`
	// Unknown says, in sentences, what could not be looked up or did not fit.
	Unknown []string `json:"unknown,omitempty"`
}

// AccessConnection is an account that a person has connected, with which Remit calls an MCP server as them.
type AccessConnection struct {
	Tenant string `json:"tenant"`
	Server string `json:"server"`
}
