package events

import (
	"time"

	"github.com/remit-gateway/remit/api"
)

// IntentKey is the idempotency key by which a caller identifies an intent. It can be used again once Remit no longer
// retains the intent.
type IntentKey struct {
	KeyID    string `json:"key_id"`
	IntentID string `json:"intent_id"`
	// TaskID is set for a spend request.
	TaskID string `json:"task_id,omitempty"`
}

// WithoutTask returns k without its task id. The API key that made a spend request can look it up by this shorter form.
func (k IntentKey) WithoutTask() IntentKey { return IntentKey{KeyID: k.KeyID, IntentID: k.IntentID} }

// CallRef identifies a call, and is embedded in every event about one.
type CallRef struct {
	// CallID is Remit's own id for the call, and is never reused. It encodes the time of the first request.
	CallID string `json:"call_id"`
	IntentKey
	Tenant string `json:"tenant"`
	RunID  string `json:"run_id"`
}

// Ref returns r. Events that embed a CallRef inherit the method, so one interface matches all of them.
func (r *CallRef) Ref() *CallRef { return r }

// Call records who asked for which call. It does not repeat the tool's settings, which the policy at RegistryVersion
// has.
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
	// Asserted marks the identity fields that only the caller vouches for.
	Asserted Asserted `json:"asserted,omitzero"`
	// Chain is set if a sub-agent's key makes the call. The role and the names above, including Agent, are then those
	// of the key at the top of the chain.
	Chain KeyChain `json:"chain,omitzero"`

	Tool string `json:"tool,omitempty"`
	// ClaimedSchemaHash is the schema hash that the caller sent, if it sent one.
	ClaimedSchemaHash string `json:"claimed_schema_hash,omitempty"`
	// ArgumentsDigest is the hash of the arguments, encrypted under a key of the tenant that is kept outside the log.
	ArgumentsDigest string `json:"arguments_digest"`

	Operation       api.Operation `json:"operation,omitempty"`
	InputTokens     int64         `json:"input_tokens,omitzero"`
	MaxOutputTokens int64         `json:"max_output_tokens,omitzero"`
	WithTools       bool          `json:"with_tools,omitzero"`
	// PromptID names the human prompt that a chat call serves, if that is known.
	PromptID string `json:"prompt_id,omitempty"`

	Metering Metering `json:"metering,omitzero"`
	Repeats  Repeats  `json:"repeats,omitzero"`

	// Purchase is set if the operation is spend. ArgumentsDigest then covers the purchase, its task and its memo.
	Purchase api.Purchase `json:"purchase,omitzero"`
	// MemoRef locates the purchase's memo and order reference in the payload store, if it has either.
	MemoRef string `json:"memo_ref,omitempty"`

	TraceID string `json:"trace_id,omitempty"`
	// RegistryVersion is the version of the policy, keys and freezes by which the call was evaluated. The evaluation is
	// void if the log has, after that version and before this event, a new policy, a freeze that affects the call's
	// tenant, or a revocation of its key.
	RegistryVersion uint64 `json:"registry_version"`

	// Identity and Relayed say, together with Asserted, how the names are known. [Call.Provenance] reads all three.
	Identity Identity `json:"identity,omitzero"`
	Relayed  Relayed  `json:"relayed,omitzero"`
}

// Asserted marks the identity fields of a call that nothing supports: the caller supplied them, and its key neither has
// them nor is trusted to supply them. Such a value is recorded, and can count against the call, but grants it nothing.
type Asserted struct {
	User      bool `json:"user,omitzero"`
	Customer  bool `json:"customer,omitzero"`
	Workspace bool `json:"workspace,omitzero"`
	Agent     bool `json:"agent,omitzero"`
	// Model refers to the model that the caller says chose a tool.
	Model bool `json:"model,omitzero"`
}

// Names is the identity of a call: whom it is made for, and which agent makes it.
type Names struct{ User, Customer, Workspace, Agent, AgentVersion string }

// Names returns the call's identity, including asserted values.
func (c *Call) Names() Names { return Names{c.User, c.Customer, c.Workspace, c.Agent, c.AgentVersion} }

// Verified returns the call's trusted names: those that are verified, stated or relayed. The asserted ones are left
// empty. Any rule that grants something must use this, and not Names.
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
		names.Agent = ""
		names.AgentVersion = ""
	}
	return names
}

// Metering is set on a call that Remit itself makes and measures. Its caller gets no permit, and only Remit can
// complete it.
type Metering struct {
	ByRemit bool `json:"by_remit"`
	// Forwarded is true if Remit sends the call to a tool, with its arguments and permit. Otherwise the call goes to a
	// model provider.
	Forwarded bool `json:"forwarded,omitzero"`
	// HoldUSD is the worst-case cost of a model call, computed from the entire request.
	HoldUSD api.USD `json:"hold_usd,omitzero"`
	// Uses is the maximum number of times that a provider may run a hosted tool during one model call.
	Uses int64 `json:"uses,omitzero"`
	// Beside lists the other hosted tools of that model call which have labels, separated by spaces.
	Beside string `json:"beside,omitempty"`

	// MinOutputTokens is set if the ledger may lower the call's output cap to make it fit, and is the lowest cap
	// allowed. MinHoldUSD is the worst-case cost at that cap.
	MinOutputTokens int64   `json:"min_output_tokens,omitzero"`
	MinHoldUSD      api.USD `json:"min_hold_usd,omitzero"`
	// AskedOutputTokens is the request's own output cap, if that is above the model's maximum.
	AskedOutputTokens int64 `json:"asked_output_tokens,omitzero"`
	// CanTighten and CanWait say that the gateway will ask again after a refusal with the reason loose_bound or
	// held_by_others, respectively.
	CanTighten bool `json:"can_tighten,omitzero"`
	CanWait    bool `json:"can_wait,omitzero"`
	// MayTighten says that the gateway found no tighter bound on the input, but may have learned one since it checked.
	MayTighten bool `json:"may_tighten,omitzero"`
	// UnknownFields lists the request's top-level fields that the model proxy does not know, separated by spaces.
	UnknownFields string `json:"unknown_fields,omitempty"`
}

// HidesArguments reports whether a model provider runs the call, in which case Remit never sees its arguments.
func (m Metering) HidesArguments() bool { return m.ByRemit && !m.Forwarded }

// Repeats is set on a call whose protocol has no idempotency key. While the call is pending, an identical call is
// treated as its retry.
type Repeats struct {
	// Join is true if identical calls are treated as retries of this one.
	Join bool `json:"join"`
	// AnyRun is true if the caller named no run, so that the retry may come in another session or another hour.
	AnyRun bool `json:"any_run,omitzero"`
}

// IntentCleared records that the policy, the key and the freezes allow a call. It is not yet a decision: the ledger
// must still check the call against its limits.
type IntentCleared struct {
	Call
	// Deadline is when the caller stops waiting. The ledger places no hold after it.
	Deadline time.Time `json:"deadline"`
	// Values has the arguments that the policy's rules need. If an approver has edited the call, they are the edit's.
	Values Values `json:"values,omitzero"`
	// Reduction is set if a limit may lower the arguments, and the policy also allows the lowered arguments.
	Reduction *Reduction `json:"reduction,omitzero"`
	Approval  Clearance  `json:"approval,omitzero"`
	// Observation is set if an entry under the policy's observe covers the call.
	Observation *Observation `json:"observation,omitzero"`
	// Unclaimed is true for a forwarded call whose caller only asked for its status, so that an allow does not send it.
	// Any other forwarded call is sent as soon as it is allowed.
	Unclaimed bool `json:"unclaimed,omitzero"`
	// Sourced is true if the call's permit says how its names are known. A permit is signed again for each retry, so that
	// of a call which an earlier release allowed stays without.
	Sourced bool `json:"sourced,omitzero"`
	// LoggedRef locates the logged copy of the arguments in the payload store.
	LoggedRef string `json:"logged_ref,omitempty"`
}

// Clearance is the approval state of a call at the time that it was cleared.
type Clearance struct {
	// Cause is set if the policy requires an approval. The ledger may also require one, because of a count.
	Cause api.ApprovalCause `json:"cause,omitempty"`
	// Edit is set if an approver changed the arguments. The edited arguments are the ones that were evaluated, and that
	// a permit would cover.
	Edit *Edit `json:"edit,omitzero"`
	// Open is the id of a pending approval for the call in its current form.
	Open string `json:"open,omitempty"`
	// Grant is a granted approval that covers the call in its current form.
	Grant *Grant `json:"grant,omitzero"`
	// Extension is the grant of a budget extension that the call waited for.
	Extension *Grant `json:"extension,omitzero"`
	// Flow is set if the call's latest approval has the cause flow. Open and Grant alone never satisfy a flow.
	Flow *FlowClearance `json:"flow,omitzero"`
}

// Reduction describes a call's arguments after the limits with on_limit: reduce have lowered them.
type Reduction struct {
	// Ceilings gives the highest allowed value of each argument that is lowered.
	Ceilings        map[string]int64 `json:"ceilings"`
	ArgumentsDigest string           `json:"arguments_digest"`
	// Values has the lowered arguments that the policy's rules need.
	Values Values `json:"values,omitzero"`
}

// IntentKept records where an open call's arguments are stored, so that the call can be evaluated again when a request
// asks for its decision without them.
type IntentKept struct {
	CallRef
	// ArgumentsRef locates the arguments in the payload store.
	ArgumentsRef string `json:"arguments_ref"`
	// ApprovalID names the approval that the arguments are stored for, and SummaryRef locates the summary that its
	// approvers read.
	ApprovalID string `json:"approval_id,omitempty"`
	SummaryRef string `json:"summary_ref,omitempty"`
}

// IntentClaimed records that Remit is sending a forwarded call that was allowed while it was unclaimed. From here on,
// the call may have run.
type IntentClaimed struct{ CallRef }

// IntentDismissed denies a pending call, because its approval ended without a grant, or the grant expired unused.
type IntentDismissed struct {
	ApprovalRef
	Reason  api.Reason `json:"reason"`
	Message string     `json:"message"`
}

// IntentDenied records that the policy, the key or a freeze denies a call.
type IntentDenied struct {
	Call
	Reason api.Reason `json:"reason"`
	// Message is built only from the policy and from identifiers, and never from arguments.
	Message string `json:"message"`
	// LoggedRef locates the logged copy of the arguments in the payload store.
	LoggedRef string `json:"logged_ref,omitempty"`
}

// SigningKeyCreated records the key that signs permits and spend tokens from now on.
type SigningKeyCreated struct {
	By    Actor  `json:"by"`
	KeyID string `json:"kid"`
	// PublicKey is an Ed25519 key in unpadded base64url.
	PublicKey string `json:"public_key"`
	// PrivateKeyRef locates the encrypted private key, which is stored outside the log.
	PrivateKeyRef string `json:"private_key_ref"`
}

// SigningKeyRetired permanently removes a signing key from the JWKS. Nothing that it signed is accepted or returned
// again.
type SigningKeyRetired struct {
	// By is empty if Remit retired the key automatically.
	By    Actor  `json:"by"`
	KeyID string `json:"kid"`
}

// Type returns "remit.intent.cleared.v1".
func (*IntentCleared) Type() string { return "remit.intent.cleared.v1" }

// Type returns "remit.intent.denied.v1".
func (*IntentDenied) Type() string { return "remit.intent.denied.v1" }

// Type returns "remit.intent.kept.v1".
func (*IntentKept) Type() string { return "remit.intent.kept.v1" }

// Type returns "remit.intent.claimed.v1".
func (*IntentClaimed) Type() string { return "remit.intent.claimed.v1" }

// Type returns "remit.intent.dismissed.v1".
func (*IntentDismissed) Type() string { return "remit.intent.dismissed.v1" }

// Type returns "remit.signing_key.created.v1".
func (*SigningKeyCreated) Type() string { return "remit.signing_key.created.v1" }

// Type returns "remit.signing_key.retired.v1".
func (*SigningKeyRetired) Type() string { return "remit.signing_key.retired.v1" }
