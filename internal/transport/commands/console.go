package commands

import (
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/identity"
)

// AdmitToConsole finds the key with which someone uses the console after single sign-on. It is sent without a key, when
// they sign in and each time that their identity provider has been asked again.
var AdmitToConsole = define[ConsoleVisitor, ConsoleAccess](events.Registry, "admit_to_console", Quick)

// ConsoleVisitor is a person whose claims the console has verified.
type ConsoleVisitor struct {
	Claims identity.Claims `json:"claims"`
	// SignedInAt is when their session began. A later revocation ends it.
	SignedInAt time.Time `json:"signed_in_at"`
	// SecretSHA256 is the hash of the secret that the console will use, if a rule gives the person a key.
	SecretSHA256 string `json:"secret_sha256"`
}

// ConsoleAccess names a visitor's key.
type ConsoleAccess struct {
	KeyID  string `json:"key_id"`
	Tenant string `json:"tenant,omitempty"`
	// Email is set if the key is one that an operator made with --sign-in. The console then uses a pass, and no secret.
	Email string `json:"email,omitempty"`
	// LifetimeMS is how soon the provider must vouch for the person again.
	LifetimeMS int64 `json:"lifetime_ms"`
}
