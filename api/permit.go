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
	// PermitHeader is the HTTP header in which a tool is given its permit.
	PermitHeader = "Remit-Permit"
	// PermitLifetime is how long a permit is good for.
	PermitLifetime = 60 * time.Second
)

// Permit is the claims of a permit, which travels as a compact JWS signed with EdDSA.
type Permit struct {
	// ID is the same in every copy of one call's permit. The audit trail has it as call_id.
	ID        string `json:"jti"`
	IssuedAt  int64  `json:"iat"`
	ExpiresAt int64  `json:"exp"`
	Tenant    string `json:"tenant"`
	// User and Customer are those that the key states, or that a key with the scope assert:user has named.
	User     string `json:"user"`
	Customer string `json:"customer"`
	// AssertedUser and AssertedCustomer are what any other caller has named. Grant nothing by them.
	AssertedUser     string    `json:"asserted_user,omitempty"`
	AssertedCustomer string    `json:"asserted_customer,omitempty"`
	IntentID         string    `json:"intent_id"`
	RunID            string    `json:"run_id"`
	Tool             string    `json:"tool"`
	Operation        Operation `json:"operation,omitempty"`
	Model            string    `json:"model,omitempty"`
	SchemaHash       string    `json:"schema_hash"`
	RegistryVersion  uint64    `json:"registry_version"`
	ApprovalID       string    `json:"approval_id"`
	ArgumentsSHA256  string    `json:"arguments_sha256"`
	Sandbox          *Sandbox  `json:"sandbox,omitzero"`
}

// Sandbox is what a code runner or browser worker may reach. Whatever it does not list is closed.
type Sandbox struct {
	// Network lists the hosts that may be reached.
	Network    []string `json:"network,omitempty"`
	ReadPaths  []string `json:"read_paths,omitempty"`
	WritePaths []string `json:"write_paths,omitempty"`
}

// ArgumentsSHA256 gives the hash that a permit for these arguments carries:
// the hex SHA-256 of their RFC 8785 form, except that integers keep all their digits.
func ArgumentsSHA256(raw []byte) (string, error) {
	parsed, err := arguments.Parse(raw)
	if err != nil {
		return "", fmt.Errorf("the arguments %w", err)
	}
	return hex.EncodeToString(parsed.SHA256[:]), nil
}

// JWKS lists the public keys that permits and spend tokens are signed with, the one in use first.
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

// Checkpoint vouches for the log's first Size commits.
type Checkpoint struct {
	Size uint64 `json:"size"`
	// Note is a signed note of three lines: the key's name, the size, and the base64 root of the commits' hashes.
	Note string `json:"note"`
}

// LogKey is the public key that the log's checkpoints are signed with.
type LogKey struct {
	// VerifierKey is in the form of golang.org/x/mod/sumdb/note.
	VerifierKey string `json:"verifier_key"`
	// EarlierKeys have been replaced, oldest first. They may have leaked, so their signature alone proves nothing.
	EarlierKeys []string `json:"earlier_keys,omitempty"`
}
