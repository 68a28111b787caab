package events

import (
	"time"

	"github.com/remit-gateway/remit/api"
)

// KeyRenewed gives a key that rests on an identity a new, short-lived secret. The key lasts as long as its last secret.
// Its earlier secrets stay valid until they expire. A sub-agent's key gets a further secret in the same way, if its
// delegation is retried under another secret of its parent. The event does not change the registry version.
type KeyRenewed struct {
	KeyID        string       `json:"key_id"`
	Tenant       string       `json:"tenant,omitempty"`
	SecretSHA256 string       `json:"secret_sha256"`
	ExpiresAt    time.Time    `json:"expires_at"`
	Audience     api.Audience `json:"audience,omitempty"`
}

// Type returns "remit.key.renewed.v1".
func (*KeyRenewed) Type() string { return "remit.key.renewed.v1" }

// KeyClaimed records who first signed in to the console with a key that was made with --sign-in. The key's user name
// then belongs to that person, until the user is revoked. The event does not change the registry version.
type KeyClaimed struct {
	KeyID  string      `json:"key_id"`
	Tenant string      `json:"tenant,omitempty"`
	User   string      `json:"user"`
	Person api.Subject `json:"person"`
}

// Type returns "remit.key.claimed.v1".
func (*KeyClaimed) Type() string { return "remit.key.claimed.v1" }

// UserRevoked records that an operator has revoked all of a user's keys. Each key that is still in memory has its own
// key.revoked. This event ends the rest: the user's sessions and connections, what their forgotten keys left behind, and
// the use of tokens that an identity provider issued to them earlier. It also frees the name for another subject.
type UserRevoked struct {
	Revision
	User string `json:"user"`
	// Tenant is empty if the user is revoked in every tenant.
	Tenant string `json:"tenant,omitempty"`
}

// Type returns "remit.key.user_revoked.v1".
func (*UserRevoked) Type() string { return "remit.key.user_revoked.v1" }

// Covers reports whether the revocation applies to a user of a tenant.
func (r *UserRevoked) Covers(tenant, user string) bool {
	return (r.Tenant == "" || r.Tenant == tenant) && api.CanonicalUser(user) == api.CanonicalUser(r.User)
}

// KeysForgotten removes keys that have ended from every service's memory, with their secrets and the keys that they
// delegated. It does not change the registry version. An identity's key can be created again under the same id, unless it
// was revoked.
type KeysForgotten struct {
	KeyIDs []string `json:"key_ids"`
}

// Type returns "remit.key.forgotten.v1".
func (*KeysForgotten) Type() string { return "remit.key.forgotten.v1" }
