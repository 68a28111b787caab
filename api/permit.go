package api

import (
	"encoding/hex"
	"fmt"
	"time"

	"github.com/remit-gateway/remit/internal/domain/arguments"
)

const (
	// PermitType is the typ header of a permit.
	PermitType = "remit-permit+jwt"
	// ObservedPermitType is the typ header of a permit that has Would. It differs from PermitType so that a verifier
	// which knows nothing of observing refuses the permit.
	ObservedPermitType = "remit-observed-permit+jwt"
	// PermitHeader is the HTTP header in which a tool is given its permit.
	PermitHeader = "Remit-Permit"
	// PermitLifetime is how long a permit is valid after it is issued.
	PermitLifetime = 60 * time.Second
)

// Permit holds the claims of a permit: Remit's signed statement that one call, with exactly these arguments, is
// allowed. A permit is sent as a compact JWS signed with EdDSA.
type Permit struct {
	// ID is the same in every copy of one call's permit. The audit trail has it as call_id.
	ID string `json:"jti"`
	// IssuedAt and ExpiresAt are Unix times in seconds.
	IssuedAt  int64  `json:"iat"`
	ExpiresAt int64  `json:"exp"`
	Tenant    string `json:"tenant"`
	// User and Customer are trusted names: they come from the key, or from a caller whose key has the scope assert:user.
	User     string `json:"user"`
	Customer string `json:"customer"`
	// AssertedUser and AssertedCustomer are the names that any other caller gave. Do not base access on them.
	AssertedUser     string    `json:"asserted_user,omitempty"`
	AssertedCustomer string    `json:"asserted_customer,omitempty"`
	IntentID         string    `json:"intent_id"`
	RunID            string    `json:"run_id"`
	Tool             string    `json:"tool"`
	Operation        Operation `json:"operation,omitempty"`
	Model            string    `json:"model,omitempty"`
	SchemaHash       string    `json:"schema_hash"`
	RegistryVersion  uint64    `json:"registry_version"`
	// ApprovalID names the approval that granted the call, if it needed one.
	ApprovalID string `json:"approval_id"`
	// Standing is true if ApprovalID is a standing approval that covers the call, so that no person saw these arguments.
	Standing bool `json:"standing,omitzero"`
	// ArgumentsSHA256 is the hash of the allowed arguments, as the function ArgumentsSHA256 computes it.
	ArgumentsSHA256 string   `json:"arguments_sha256"`
	Sandbox         *Sandbox `json:"sandbox,omitzero"`
	// Chain is set if a sub-agent makes the call. It lists the keys from the one that an operator created down to the
	// sub-agent's own.
	Chain []ChainLink `json:"chain,omitempty"`
	// Would is set if the call is allowed only because it is observed. The policy itself does not allow it.
	Would *Would `json:"would,omitzero"`
	// Agent and ServiceAccount are trusted names, like User. AssertedAgent is like AssertedUser.
	Agent          string `json:"agent,omitempty"`
	ServiceAccount string `json:"service_account,omitempty"`
	AssertedAgent  string `json:"asserted_agent,omitempty"`
	// Provenance says how each of the permit's names is known, and has the issuer and the subject of a verified one.
	Provenance Provenance `json:"provenance,omitzero"`
}

// Sandbox lists what a code runner or browser worker may access. The tool must deny everything else.
type Sandbox struct {
	// Network lists the hosts that may be reached.
	Network []string `json:"network,omitempty"`
	// ReadPaths lists the paths that may be read.
	ReadPaths []string `json:"read_paths,omitempty"`
	// WritePaths lists the paths that may be written.
	WritePaths []string `json:"write_paths,omitempty"`
}

// ArgumentsSHA256 returns the hash that a permit carries for these JSON arguments. It is the hex SHA-256 of their
// canonical form under RFC 8785, except that integers keep all their digits. Spacing and the order of members therefore
// do not affect it.
func ArgumentsSHA256(raw []byte) (string, error) {
	parsed, err := arguments.Parse(raw)
	if err != nil {
		return "", fmt.Errorf("the arguments %w", err)
	}
	return hex.EncodeToString(parsed.SHA256[:]), nil
}

// JWKS lists the public keys that verify permits and spend tokens. The key that currently signs is first.
type JWKS struct {
	Keys []JWK `json:"keys"`
}

// JWK is an Ed25519 public key in the form of RFC 8037.
type JWK struct {
	KeyID     string `json:"kid"`
	KeyType   string `json:"kty"`
	Curve     string `json:"crv"`
	Algorithm string `json:"alg"`
	Use       string `json:"use"`
	X         string `json:"x"`
}

// Checkpoint is a signed statement of the content of the log's first Size commits. Keep it outside Remit to be able to
// prove later that the log was not truncated or rewritten.
type Checkpoint struct {
	Size uint64 `json:"size"`
	// Note is a signed note of three lines: the key's name, the size, and the base64 root of the commits' hashes.
	Note string `json:"note"`
}

// LogKey is the public key that verifies the log's checkpoints.
type LogKey struct {
	// VerifierKey is in the form of golang.org/x/mod/sumdb/note.
	VerifierKey string `json:"verifier_key"`
	// EarlierKeys are the keys that have been replaced, oldest first. They may have leaked, so a signature by one of
	// them proves nothing by itself.
	EarlierKeys []string `json:"earlier_keys,omitempty"`
}
