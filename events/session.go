package events

import (
	"time"

	"github.com/remit-gateway/remit/api"
)

// SessionOpened records that a person has signed in and let a client act for them. It follows the key.renewed that
// made the session's first secret. No event about a session changes the registry version.
type SessionOpened struct {
	SessionID string      `json:"session_id"`
	KeyID     string      `json:"key_id"`
	Tenant    string      `json:"tenant,omitempty"`
	User      string      `json:"user"`
	Person    api.Subject `json:"person"`
	// Client is remit-cli, the host of a client's metadata document, or a digest of a registered client's id.
	Client   string        `json:"client"`
	Audience api.Audience  `json:"audience,omitempty"`
	Secret   SessionSecret `json:"secret"`
	// ExpiresAt is when the session ends at the latest.
	ExpiresAt time.Time `json:"expires_at"`
}

// Type returns "remit.session.opened.v1".
func (*SessionOpened) Type() string { return "remit.session.opened.v1" }

// SessionSecret is a short-lived secret that a session has given to its client.
type SessionSecret struct {
	SHA256    string    `json:"sha256"`
	ExpiresAt time.Time `json:"expires_at"`
}

// SessionClaimed records that the client has redeemed the session's authorization code, which works once.
type SessionClaimed struct {
	SessionID string `json:"session_id"`
	Tenant    string `json:"tenant,omitempty"`
}

// Type returns "remit.session.claimed.v1".
func (*SessionClaimed) Type() string { return "remit.session.claimed.v1" }

// SessionRefreshed records that the identity provider has vouched for the person again, and that the session's refresh
// token was replaced. The key differs from the last one if the person's groups or the policy's rules have changed.
type SessionRefreshed struct {
	SessionID string        `json:"session_id"`
	KeyID     string        `json:"key_id"`
	Tenant    string        `json:"tenant,omitempty"`
	User      string        `json:"user"`
	Secret    SessionSecret `json:"secret"`
}

// Type returns "remit.session.refreshed.v1".
func (*SessionRefreshed) Type() string { return "remit.session.refreshed.v1" }

// SessionEnded ends a session before its time, together with its secrets. The person's other sessions go on.
type SessionEnded struct {
	SessionID string `json:"session_id"`
	KeyID     string `json:"key_id"`
	Tenant    string `json:"tenant,omitempty"`
	// Reason is signed_out, reused (a code or an old refresh token came again), refused (by the provider or the policy),
	// or replaced (the person has too many sessions).
	Reason string `json:"reason"`
	// SecretSHA256s has the hashes of the session's secrets that had not expired.
	SecretSHA256s []string `json:"secret_sha256s,omitempty"`
}

// Type returns "remit.session.ended.v1".
func (*SessionEnded) Type() string { return "remit.session.ended.v1" }
