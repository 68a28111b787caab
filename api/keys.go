package api

import (
	"strings"
	"time"
)

// SecretPrefix starts every key's secret, so that secret scanners and Remit itself can recognize a leaked one.
const SecretPrefix = "remit_sk_" //nolint:gosec // only the prefix

// Grant is the identity that a key acts as, and the permissions that it has.
type Grant struct {
	// Tenant confines the key to one tenant. A key without a tenant administers all tenants, and cannot make calls
	// itself.
	Tenant string `json:"tenant,omitempty"`
	// Role gives the key the scopes and conditions that the policy defines for that role at the time of each call.
	Role string `json:"role,omitempty"`
	// Scopes are permissions in addition to those of the role, such as admin:audit.
	Scopes []string `json:"scopes,omitempty"`
	User   string   `json:"user,omitempty"`
	// Agent is an agent's id, or id@version.
	Agent          string `json:"agent,omitempty"`
	Team           string `json:"team,omitempty"`
	Workspace      string `json:"workspace,omitempty"`
	ServiceAccount string `json:"service_account,omitempty"`
	Customer       string `json:"customer,omitempty"`
	// MerchantIDs lists the merchants for which the key may redeem spend tokens.
	MerchantIDs []string `json:"merchant_ids,omitempty"`
	// RunID attributes every call of the key to this run, whichever run the call names.
	RunID string `json:"run_id,omitempty"`
	// SignIn lets the person whose verified email address is User act as this key in the console, without its secret.
	SignIn bool `json:"sign_in,omitzero"`
}

// CanonicalUser returns the form in which a user's name is compared when keys are listed or revoked by user: an email
// address in lower case, and any other name as it is.
func CanonicalUser(user string) string {
	if strings.Contains(user, "@") {
		return strings.ToLower(user)
	}
	return user
}

// KeyRequest asks for a new API key.
type KeyRequest struct {
	Grant
	// TTL is the key's lifetime, such as 90m or 30d. It defaults to the longest that the role and the creating key
	// allow.
	TTL string `json:"ttl,omitempty"`
}

// Key describes an API key. It never holds the secret.
type Key struct {
	KeyID string `json:"key_id"`
	Grant
	// Delegation is set for a sub-agent's key. Its Scopes are then all that it may have: its role adds none.
	Delegation
	// Identity is set if the key was given for an identity provider's token.
	Identity Identity `json:"identity,omitzero"`
	// Audience is mcp for a key that only the MCP endpoint accepts.
	Audience Audience `json:"audience,omitempty"`
	// Root marks the key that has every scope.
	Root bool `json:"root,omitzero"`
	// Status is active, expired, revoked or suspended. A recovery suspends a key until an operator confirms it.
	Status    string    `json:"status"`
	CreatedBy string    `json:"created_by,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// ClockCorrections counts the recorded jumps of Remit's clock, each of which ends all console sessions. It is set
	// only when a key asks about itself.
	ClockCorrections int `json:"clock_corrections,omitzero"`
}

// NewKey is a key that has just been created, with its secret. Remit cannot show the secret again.
type NewKey struct {
	Key
	Secret string `json:"secret"`
}

// SessionLifetime is how long a sign-in to the console lasts.
const SessionLifetime = 12 * time.Hour

// SignOut is a request to end one of a key's console sessions.
type SignOut struct {
	SessionID string `json:"session_id"`
}
