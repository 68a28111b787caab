package events

import (
	"time"

	"github.com/remit-gateway/remit/api"
)

// KeyRenewed gives a key that rests on an identity a new, short-lived secret. The key lasts as long as its last secret.
// Its earlier secrets stay valid until they expire. The event does not change the registry version.
type KeyRenewed struct {
	KeyID        string       `json:"key_id"`
	Tenant       string       `json:"tenant,omitempty"`
	SecretSHA256 string       `json:"secret_sha256"`
	ExpiresAt    time.Time    `json:"expires_at"`
	Audience     api.Audience `json:"audience,omitempty"`
}

// Type returns "remit.key.renewed.v1".
func (*KeyRenewed) Type() string { return "remit.key.renewed.v1" }
