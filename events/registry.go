package events

import (
	"cmp"
	"time"

	"github.com/remit-gateway/remit/api"
)

// Actor is the operator behind an action. It is empty for what Remit does by itself.
type Actor struct {
	KeyID string `json:"key_id,omitempty"`
	User  string `json:"user,omitempty"`
}

// Name is the user or, if the key has none, its id.
func (a Actor) Name() string { return cmp.Or(a.User, a.KeyID) }

// Revision is what every change of the registry has in common.
type Revision struct {
	// Version is the registry version that this change makes: one more than the last.
	Version uint64 `json:"registry_version"`
	By      Actor  `json:"by"`
}

// PolicyChunk is a piece of a policy's JSON. It has no effect until a PolicyApplied follows.
type PolicyChunk struct {
	// Index counts from 0, which discards any chunks that were left unapplied.
	Index int    `json:"index"`
	Text  string `json:"text"`
}

// PolicyApplied puts in force the policy in the chunks before it.
type PolicyApplied struct {
	Revision
	// SHA256 is of the chunks' text, joined.
	SHA256  string `json:"sha256"`
	Added   int    `json:"added"`
	Changed int    `json:"changed"`
	Removed int    `json:"removed"`
	// KeepsBindings leaves the bindings of credentials and payees as they were. Without it, they become those of this policy.
	KeepsBindings bool `json:"keeps_bindings,omitzero"`
}

// KeyCreated records a new key.
type KeyCreated struct {
	Revision
	KeyID        string `json:"key_id"`
	SecretSHA256 string `json:"secret_sha256"`
	api.Grant
	Root      bool      `json:"root,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// KeyRevoked ends a key for good.
type KeyRevoked struct {
	Revision
	KeyID  string `json:"key_id"`
	Tenant string `json:"tenant,omitempty"`
	// VoidsTokensAndVotes also ends the key's unspent tokens, its votes on open approvals, and the unused grants that rest on its votes.
	VoidsTokensAndVotes bool `json:"voids_tokens_and_votes,omitzero"`
	// AncestorKeyID is set if the key ends because it came from that one, which is revoked.
	AncestorKeyID string `json:"ancestor_key_id,omitempty"`
}

// KeySignedOut ends one of a key's sessions in the console. It makes no registry version.
type KeySignedOut struct {
	By        Actor  `json:"by"`
	Tenant    string `json:"tenant,omitempty"`
	SessionID string `json:"session_id"`
}

// FreezeSet stops the calls that match its target.
type FreezeSet struct {
	Revision
	FreezeID string `json:"freeze_id"`
	api.FreezeTarget
	// ReasonRef finds the reason in the payload store.
	ReasonRef string `json:"reason_ref"`
	// VoidsTenantOnly says that other tenants' judgements stand. Without it, the event voids those of every tenant.
	VoidsTenantOnly bool `json:"voids_tenant_only,omitzero"`
}

// FreezeLifted ends a freeze.
type FreezeLifted struct {
	Revision
	FreezeID string `json:"freeze_id"`
	Tenant   string `json:"tenant,omitempty"`
	// VoidsTenantOnly is as in FreezeSet.
	VoidsTenantOnly bool `json:"voids_tenant_only,omitzero"`
}

func (*PolicyChunk) Type() string   { return "remit.policy.chunk.v1" }
func (*PolicyApplied) Type() string { return "remit.policy.applied.v1" }
func (*KeyCreated) Type() string    { return "remit.key.created.v1" }
func (*KeyRevoked) Type() string    { return "remit.key.revoked.v1" }
func (*KeySignedOut) Type() string  { return "remit.key.signed_out.v1" }
func (*FreezeSet) Type() string     { return "remit.freeze.set.v1" }
func (*FreezeLifted) Type() string  { return "remit.freeze.lifted.v1" }
