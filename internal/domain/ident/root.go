package ident

import "github.com/remit-gateway/remit/api"

// rootChecksumLength is the number of characters at the end of a root key's secret that are its checksum.
const rootChecksumLength = 8

// NewRootSecret returns a secret that ends in a checksum, so that a new root key can be told from a damaged one.
func NewRootSecret() string {
	secret := NewSecret()
	return withChecksum(secret[:len(secret)-rootChecksumLength])
}

// IsRootSecret reports whether a secret ends in a valid checksum. It does not say that the secret is any key's.
func IsRootSecret(secret string) bool {
	return len(secret) > len(api.SecretPrefix)+rootChecksumLength && secret == withChecksum(secret[:len(secret)-rootChecksumLength])
}

func withChecksum(body string) string { return body + Derive("", body)[:rootChecksumLength] }
