package payment

import (
	"crypto/sha256"
	"encoding/base32"
	"regexp"
	"strings"
)

// NonceLength is the number of characters in a nonce.
const NonceLength = 26

var nonceShape = regexp.MustCompile(`^[A-Za-z2-7]{26}$`)

// NonceOf returns the nonce of the spend token for a call. Its 26 capitals and digits fit the reference field of every
// rail. A nonce is not a secret: it can be read on a bank statement.
func NonceOf(callID string) string {
	sum := sha256.Sum256([]byte("nonce " + callID))
	return base32.StdEncoding.WithPadding(base32.NoPadding).EncodeToString(sum[:16])
}

// IsNonce reports whether a payment's reference has the shape of a nonce, in any letter case.
func IsNonce(reference string) bool { return nonceShape.MatchString(reference) }

// CleanNonce trims a reference and, if it has the shape of a nonce, puts it in capitals. A bank or a person may have
// changed its case.
func CleanNonce(reference string) string {
	reference = strings.TrimSpace(reference)
	if IsNonce(reference) {
		return strings.ToUpper(reference)
	}
	return reference
}
