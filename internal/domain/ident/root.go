package ident

import "github.com/remit-gateway/remit/api"

// rootCheckLength is how many characters at the end of a root key's secret follow from the others.
const rootCheckLength = 8

// NewRootSecret is NewSecret with a checksum at its end, by which a new root key is told from a damaged one.
func NewRootSecret() string {
	secret := NewSecret()
	return withChecksum(secret[:len(secret)-rootCheckLength])
}

// IsRootSecret reports whether a secret is as NewRootSecret made it.
func IsRootSecret(secret string) bool {
	return len(secret) > len(api.SecretPrefix)+rootCheckLength && secret == withChecksum(secret[:len(secret)-rootCheckLength])
}

func withChecksum(body string) string { return body + Derive("", body)[:rootCheckLength] }
