package api

import "time"

// SecretPrefix starts every key's secret, so that scanners, and Remit itself, can tell one that has strayed.
const SecretPrefix = "remit_sk_" //nolint:gosec // only the prefix

// Grant is whom a key speaks for and what it may do.
type Grant struct {
	// Tenant confines the key. A key with none operates all tenants, and makes no calls itself.
	Tenant string `json:"tenant,omitempty"`
	// Role adds that role's scopes and conditions, as the policy has them at the time of each call.
	Role   string   `json:"role,omitempty"`
	Scopes []string `json:"scopes,omitempty"`
	User   string   `json:"user,omitempty"`
	// Agent is an agent's id, or id@version.
	Agent          string   `json:"agent,omitempty"`
	Team           string   `json:"team,omitempty"`
	Workspace      string   `json:"workspace,omitempty"`
	ServiceAccount string   `json:"service_account,omitempty"`
	Customer       string   `json:"customer,omitempty"`
	MerchantIDs    []string `json:"merchant_ids,omitempty"`
	// RunID books every call of the key to this run, whichever run the call names.
	RunID string `json:"run_id,omitempty"`
	// SignIn lets the person whose verified email is User act with the key in the console, without its secret.
	SignIn bool `json:"sign_in,omitzero"`
}

// KeyRequest asks for a new key.
type KeyRequest struct {
	Grant
	// TTL is a duration such as 90m or 30d. Left out, it is the longest that the role and the creating key allow.
	TTL string `json:"ttl,omitempty"`
}

// Key describes a key. It never holds the secret.
type Key struct {
	KeyID string `json:"key_id"`
	Grant
	// Root marks the key that has every scope.
	Root bool `json:"root,omitzero"`
	// Status is active, expired, revoked, or suspended from a recovery until it is confirmed.
	Status    string    `json:"status"`
	CreatedBy string    `json:"created_by,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// ClockCorrections is given only for one's own key. It counts the jumps of Remit's clock, each of which ends the console's sessions.
	ClockCorrections int `json:"clock_corrections,omitzero"`
}

// NewKey is a key and the only copy of its secret.
type NewKey struct {
	Key
	Secret string `json:"secret"`
}

// SessionLifetime is how long a sign-in to the console lasts.
const SessionLifetime = 12 * time.Hour

// SignOut ends one of the sessions that a key has in the console.
type SignOut struct {
	SessionID string `json:"session_id"`
}
