package events

import (
	"cmp"
	"time"

	"github.com/remit-gateway/remit/api"
)

// Actor identifies the operator who took an action. It is empty for an action that Remit took automatically.
type Actor struct {
	KeyID string `json:"key_id,omitempty"`
	User  string `json:"user,omitempty"`
	// Identity is set if the key was given for an identity provider's token.
	Identity Identity `json:"identity,omitzero"`
}

// Name returns the user or, if the key has no user, the key's id.
func (a Actor) Name() string { return cmp.Or(a.User, a.KeyID) }

// Revision holds the fields common to all changes of the registry, which is the policy, the keys and the freezes.
type Revision struct {
	// Version is the registry version after this change. Each change increases it by one.
	Version uint64 `json:"registry_version"`
	By      Actor  `json:"by"`
}

// PolicyChunk is one piece of a policy's JSON, which may be too large for a single commit. It has no effect until a
// remit.policy.applied event follows.
type PolicyChunk struct {
	// Index counts from 0. A chunk with index 0 discards any earlier chunks that were never applied.
	Index int    `json:"index"`
	Text  string `json:"text"`
}

// PolicyApplied activates the policy in the preceding chunks.
type PolicyApplied struct {
	Revision
	// SHA256 is the hash of the chunks' concatenated text.
	SHA256 string `json:"sha256"`
	// Added, Changed and Removed count the entries that differ from the previous policy.
	Added   int `json:"added"`
	Changed int `json:"changed"`
	Removed int `json:"removed"`
	// KeepsBindings is true if the bindings of credentials and payees stay unchanged. Otherwise they are replaced by
	// those of this policy.
	KeepsBindings bool `json:"keeps_bindings,omitzero"`
	// ObserveOnly is true if the policy came from no file: it is the previous one, with a change under observe.
	ObserveOnly bool `json:"observe_only,omitzero"`
}

// KeyCreated records a new API key. The log has only a hash of its secret.
type KeyCreated struct {
	Revision
	KeyID        string `json:"key_id"`
	SecretSHA256 string `json:"secret_sha256"`
	api.Grant
	Root      bool      `json:"root,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// Delegation is set for a sub-agent's key. Its Scopes then narrow its parent's, and its role adds none.
	api.Delegation
	// RequestID is the id that the parent gave to a delegation, if any.
	RequestID string `json:"request_id,omitempty"`
	// RequestDigest is a hash of a delegation's request, which distinguishes a retry from another request with its id.
	RequestDigest string `json:"request_digest,omitempty"`
	// Identity is set if the key was given for an identity provider's token. Its secrets then come from key.renewed.
	Identity api.Identity `json:"identity,omitzero"`
	// RuleHashes identifies the rules under identity_providers that gave the key.
	RuleHashes []string `json:"rule_hashes,omitempty"`
	// Audience is mcp for a key that only the MCP endpoint accepts. Such a key has no operator scopes.
	Audience api.Audience `json:"audience,omitempty"`
}

// KeyRevoked permanently revokes an API key.
type KeyRevoked struct {
	Revision
	KeyID  string `json:"key_id"`
	Tenant string `json:"tenant,omitempty"`
	// VoidsTokensAndVotes is true if the revocation also voids the key's unspent tokens, its votes on open approvals,
	// and the unused grants that depend on its votes.
	VoidsTokensAndVotes bool `json:"voids_tokens_and_votes,omitzero"`
	// AncestorKeyID is set if the key is revoked because it descends from that key, which was revoked.
	AncestorKeyID string `json:"ancestor_key_id,omitempty"`
}

// KeySignedOut ends one of a key's console sessions. It does not change the registry version.
type KeySignedOut struct {
	By        Actor  `json:"by"`
	Tenant    string `json:"tenant,omitempty"`
	SessionID string `json:"session_id"`
}

// FreezeSet records a freeze, which denies the calls that match its target.
type FreezeSet struct {
	Revision
	FreezeID string `json:"freeze_id"`
	api.FreezeTarget
	// ReasonRef locates the operator's reason in the payload store.
	ReasonRef string `json:"reason_ref"`
	// VoidsTenantOnly is true if the event voids only its own tenant's evaluations in progress. Otherwise it voids
	// those of every tenant.
	VoidsTenantOnly bool `json:"voids_tenant_only,omitzero"`
}

// FreezeLifted ends a freeze.
type FreezeLifted struct {
	Revision
	FreezeID string `json:"freeze_id"`
	Tenant   string `json:"tenant,omitempty"`
	// VoidsTenantOnly is true if the event voids only its own tenant's evaluations in progress. Otherwise it voids
	// those of every tenant.
	VoidsTenantOnly bool `json:"voids_tenant_only,omitzero"`
}

// Type returns "remit.policy.chunk.v1".
func (*PolicyChunk) Type() string { return "remit.policy.chunk.v1" }

// Type returns "remit.policy.applied.v1".
func (*PolicyApplied) Type() string { return "remit.policy.applied.v1" }

// Type returns "remit.key.created.v1".
func (*KeyCreated) Type() string { return "remit.key.created.v1" }

// Type returns "remit.key.revoked.v1".
func (*KeyRevoked) Type() string { return "remit.key.revoked.v1" }

// Type returns "remit.key.signed_out.v1".
func (*KeySignedOut) Type() string { return "remit.key.signed_out.v1" }

// Type returns "remit.freeze.set.v1".
func (*FreezeSet) Type() string { return "remit.freeze.set.v1" }

// Type returns "remit.freeze.lifted.v1".
func (*FreezeLifted) Type() string { return "remit.freeze.lifted.v1" }
