package commands

import (
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/identity"
)

// IssueKey gives a short-lived secret to whoever an identity provider has vouched for. It is sent without a key. The
// reply's ExpiresAt is that of the secret.
var IssueKey = define[KeyIssue, api.Key](events.Registry, "issue_key", Quick)

// KeyIssue has the claims of tokens that the gateway has verified. The gateway chooses the secret, and sends only its
// hash.
type KeyIssue struct {
	Subject identity.Claims `json:"subject"`
	// Actor is set if a workload acts for the subject.
	Actor        identity.Claims `json:"actor,omitzero"`
	SecretSHA256 string          `json:"secret_sha256"`
	Audience     api.Audience    `json:"audience,omitempty"`
	// TrustHashes has the policy.IdentityProvider.TrustHash under which each exchanged token was verified. It is empty
	// for a sign-in through a browser, whose provider the settings name.
	TrustHashes []string `json:"trust_hashes,omitempty"`
	// ForConsole asks for a key that only the console holds. A person can then confirm there a call that an agent has made
	// under their other key, which has no say on its own calls.
	ForConsole bool `json:"for_console,omitzero"`
	// NotAfter, if set, is when the secret must expire at the latest.
	NotAfter time.Time `json:"not_after,omitzero"`
}
