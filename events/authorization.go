package events

import (
	"time"

	"github.com/remit-gateway/remit/api"
)

// IntentKey is how a caller names an intent. Once Remit has forgotten an intent, the name can be used again.
type IntentKey struct {
	KeyID    string `json:"key_id"`
	IntentID string `json:"intent_id"`
	// TaskID is set for a spend request.
	TaskID string `json:"task_id,omitempty"`
}

// WithoutTask is the name by which its own key can ask about a spend request.
func (k IntentKey) WithoutTask() IntentKey { return IntentKey{KeyID: k.KeyID, IntentID: k.IntentID} }

// CallRef is on every event about a call.
type CallRef struct {
	// CallID is Remit's own name for the call, and is never used again. It holds the time at which it was first asked.
	CallID string `json:"call_id"`
	IntentKey
	Tenant string `json:"tenant"`
	RunID  string `json:"run_id"`
}

// Ref gives any event about a call one way to say which.
func (r *CallRef) Ref() *CallRef { return r }

// Call is who asked for what. What the registry version says of the tool is not repeated.
type Call struct {
	CallRef
	Role           string `json:"role,omitempty"`
	Team           string `json:"team,omitempty"`
	ServiceAccount string `json:"service_account,omitempty"`
	Workspace      string `json:"workspace,omitempty"`
	User           string `json:"user,omitempty"`
	Customer       string `json:"customer,omitempty"`
	Agent          string `json:"agent,omitempty"`
	AgentVersion   string `json:"agent_version,omitempty"`
	PromptVersion  string `json:"prompt_version,omitempty"`
	Model          string `json:"model,omitempty"`
	// Asserted says which of these names rest on the caller's word alone.
	Asserted Asserted `json:"asserted,omitzero"`

	Tool string `json:"tool,omitempty"`
	// ClaimedSchemaHash is the schema hash that the caller sent, if it sent one.
	ClaimedSchemaHash string `json:"claimed_schema_hash,omitempty"`
	// ArgumentsDigest is the arguments' hash under the tenant's key, which is kept outside the log.
	ArgumentsDigest string `json:"arguments_digest"`

	Operation       api.Operation `json:"operation,omitempty"`
	InputTokens     int64         `json:"input_tokens,omitzero"`
	MaxOutputTokens int64         `json:"max_output_tokens,omitzero"`
	WithTools       bool          `json:"with_tools,omitzero"`
	// PromptID names the human prompt that a chat call serves, if that is known.
	PromptID string `json:"prompt_id,omitempty"`

	Metering Metering `json:"metering,omitzero"`
	Repeats  Repeats  `json:"repeats,omitzero"`

	// Purchase is set for the operation spend, whose ArgumentsDigest is of it and its task.
	Purchase api.Purchase `json:"purchase,omitzero"`

	TraceID string `json:"trace_id,omitempty"`
	// RegistryVersion is what the call was judged by.
	// The judgement is void if the log holds, before it, a later policy, a freeze that reaches its tenant, or a revocation of its key.
	RegistryVersion uint64 `json:"registry_version"`
}

// Asserted marks the names that a call has, that its key does not state, and that its key is not trusted to give.
// Such a name is recorded, and can count against the call, but grants it nothing.
type Asserted struct {
	User      bool `json:"user,omitzero"`
	Customer  bool `json:"customer,omitzero"`
	Workspace bool `json:"workspace,omitzero"`
	Agent     bool `json:"agent,omitzero"`
	// Model is for the model that is said to have chosen a tool.
	Model bool `json:"model,omitzero"`
}

// Names says whom a call is for, and which agent makes it.
type Names struct{ User, Customer, Workspace, Agent, AgentVersion string }

// Names returns the call's names, asserted or not.
func (c *Call) Names() Names { return Names{c.User, c.Customer, c.Workspace, c.Agent, c.AgentVersion} }

// Verified returns the call's names without those that are only asserted. Whatever grants something must go by these.
func (c *Call) Verified() Names {
	names := c.Names()
	if c.Asserted.User {
		names.User = ""
	}
	if c.Asserted.Customer {
		names.Customer = ""
	}
	if c.Asserted.Workspace {
		names.Workspace = ""
	}
	if c.Asserted.Agent {
		names.Agent, names.AgentVersion = "", ""
	}
	return names
}

// Metering is set on a call that Remit itself carries out and measures. Its caller gets no permit, and only Remit completes it.
type Metering struct {
	ByRemit bool `json:"by_remit"`
	// Forwarded is set if Remit sends it to a tool, with its arguments and permit. Otherwise it goes to a model's provider.
	Forwarded bool `json:"forwarded,omitzero"`
	// HoldUSD is a model call's worst case, as read from the whole request.
	HoldUSD api.USD `json:"hold_usd,omitzero"`
	// Uses is how often a provider may run a hosted tool during one model call.
	Uses int64 `json:"uses,omitzero"`

	// MinOutputTokens is set if the ledger may lower the call's output cap, as far as this. MinHoldUSD is the worst case then.
	MinOutputTokens int64   `json:"min_output_tokens,omitzero"`
	MinHoldUSD      api.USD `json:"min_hold_usd,omitzero"`
	// AskedOutputTokens is the request's own output cap, if that is above the model's maximum.
	AskedOutputTokens int64 `json:"asked_output_tokens,omitzero"`
	// CanTighten and CanWait say that the gateway will ask again after ReasonLooseBound and ReasonHeldByOthers.
	CanTighten bool `json:"can_tighten,omitzero"`
	CanWait    bool `json:"can_wait,omitzero"`
	// MayTighten says that the gateway has found no tighter bound, but may have learnt one since it looked.
	MayTighten bool `json:"may_tighten,omitzero"`
	// UnknownFields names the request's top-level fields that the proxy does not know, with spaces between.
	UnknownFields string `json:"unknown_fields,omitempty"`
}

// HidesArguments is true for what a model's provider runs, whose arguments Remit never sees.
func (m Metering) HidesArguments() bool { return m.ByRemit && !m.Forwarded }

// Repeats is set on a call whose protocol gives it no id. While it waits, an identical call is taken for its retry.
type Repeats struct {
	Join bool `json:"join"`
	// AnyRun is set if the caller named no run, so that the retry may come in another session or hour.
	AnyRun bool `json:"any_run,omitzero"`
}

// IntentCleared says that the registry allows a call. The ledger has yet to find room for it.
type IntentCleared struct {
	Call
	// Deadline is when the caller will have given up, and after which no hold is taken.
	Deadline time.Time `json:"deadline"`
	// Reduction is set if a limit may lower the arguments, and the registry allows them lowered too.
	Reduction *Reduction `json:"reduction,omitzero"`
	Approval  Clearance  `json:"approval,omitzero"`
	// Unclaimed is set on a forwarded call whose caller has only asked about it. Otherwise, if it is allowed, it is sent at once.
	Unclaimed bool `json:"unclaimed,omitzero"`
	// LoggedRef finds, in the payload store, what the tool's logging keeps of the arguments.
	LoggedRef string `json:"logged_ref,omitempty"`
}

// Clearance is where a call stands with its approvers.
type Clearance struct {
	// Cause is set if the registry asks for an approval. A count may ask for one too.
	Cause api.ApprovalCause `json:"cause,omitempty"`
	// Edit, if set, is what was judged, and what a permit would be for.
	Edit *Edit `json:"edit,omitzero"`
	// Open names an approval that is still being sought for the call as it now stands.
	Open string `json:"open,omitempty"`
	// Grant covers the call as it now stands. Extension is that of a budget that it has waited for.
	Grant     *Grant `json:"grant,omitzero"`
	Extension *Grant `json:"extension,omitzero"`
}

// Reduction is a call's arguments as the limits with on_limit: reduce would lower them.
type Reduction struct {
	// Ceilings is the most that each named argument may be.
	Ceilings        map[string]int64 `json:"ceilings"`
	ArgumentsDigest string           `json:"arguments_digest"`
}

// IntentKept says where an open call's arguments are, for when its answer is asked for without them.
type IntentKept struct {
	CallRef
	// ArgumentsRef finds them in the payload store.
	ArgumentsRef string `json:"arguments_ref"`
	// ApprovalID names the approval that they are kept for, and SummaryRef finds what its approvers read.
	ApprovalID string `json:"approval_id,omitempty"`
	SummaryRef string `json:"summary_ref,omitempty"`
}

// IntentClaimed says that a forwarded call which was allowed unclaimed is being sent.
type IntentClaimed struct{ CallRef }

// IntentDismissed denies a pending call, because an approval that it waited for has ended without a grant, or the grant has lapsed.
type IntentDismissed struct {
	ApprovalRef
	Reason  api.Reason `json:"reason"`
	Message string     `json:"message"`
}

// IntentDenied says that the registry does not allow a call.
type IntentDenied struct {
	Call
	Reason api.Reason `json:"reason"`
	// Message is made from the policy and identifiers alone, never from arguments.
	Message string `json:"message"`
	// LoggedRef finds, in the payload store, what the tool's logging keeps of the arguments.
	LoggedRef string `json:"logged_ref,omitempty"`
}

// SigningKeyCreated names the key that signs permits from now on.
type SigningKeyCreated struct {
	By    Actor  `json:"by"`
	KeyID string `json:"kid"`
	// PublicKey is an Ed25519 key in unpadded base64url.
	PublicKey string `json:"public_key"`
	// PrivateKeyRef finds the sealed private key, outside the log.
	PrivateKeyRef string `json:"private_key_ref"`
}

// SigningKeyRetired takes a key out of the JWKS for good. Nothing that it has signed is accepted or handed out again.
type SigningKeyRetired struct {
	// By is empty if Remit has retired the key by itself.
	By    Actor  `json:"by"`
	KeyID string `json:"kid"`
}

func (*IntentCleared) Type() string     { return "remit.intent.cleared.v1" }
func (*IntentDenied) Type() string      { return "remit.intent.denied.v1" }
func (*IntentKept) Type() string        { return "remit.intent.kept.v1" }
func (*IntentClaimed) Type() string     { return "remit.intent.claimed.v1" }
func (*IntentDismissed) Type() string   { return "remit.intent.dismissed.v1" }
func (*SigningKeyCreated) Type() string { return "remit.signing_key.created.v1" }
func (*SigningKeyRetired) Type() string { return "remit.signing_key.retired.v1" }
