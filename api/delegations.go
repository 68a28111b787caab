package api

// MaxDelegationLevels limits the length of a chain of keys, including the key that an operator created.
//
//remit:limit Keys and freezes | count | Levels of delegation | The key that an operator created is the first
const MaxDelegationLevels = 5

// DelegationRequest asks for a key for a sub-agent. The key that asks is its parent.
type DelegationRequest struct {
	// Agent names the sub-agent, as id or id@version. The name grants nothing: the policy sees the agent of the key at
	// the top of the chain.
	Agent string `json:"agent"`
	// Scopes are those of the parent's scopes that the sub-agent gets. The default is all the parent's tools and models.
	// The parent's _blocked and _requires_approval scopes always hold.
	Scopes []string `json:"scopes,omitzero"`
	// MaxCostUSD caps what the key and its descendants spend on tools and models in its whole life. It is lowered to the
	// parent's cap, if that is less. Without it, only the ancestors' caps and the policy's limits apply.
	MaxCostUSD *USD `json:"max_cost_usd,omitzero"`
	// TTL is the key's lifetime, such as 15m. The default is 1h. The key never outlives its parent.
	TTL string `json:"ttl,omitempty"`
	// RunID is the run that the sub-agent shares, and to which all its calls belong. If the parent's key is bound to a
	// run, that run counts instead. With neither, the sub-agent's first call names the run, which must be one of the
	// parent's if the parent has any open.
	RunID string `json:"run_id,omitempty"`
	// RequestID makes the request safe to retry: the same request with the same id gets the same key and secret.
	RequestID string `json:"request_id,omitempty"`
}

// Delegation is what a sub-agent's key has that other keys do not.
type Delegation struct {
	// ParentKeyID is the key that delegated to this one. It is empty for a key that an operator created.
	ParentKeyID string `json:"parent_key_id,omitempty"`
	// MaxCostUSD caps what the key and its descendants spend on tools and models in its whole life.
	MaxCostUSD *USD `json:"max_cost_usd,omitzero"`
}

// ChainLink is one key in a chain of delegations.
type ChainLink struct {
	KeyID string `json:"key_id"`
	// Agent is trusted only in a chain's first link. In the others it is a name that the parent chose, so do not base
	// access on it.
	Agent string `json:"agent,omitempty"`
}
