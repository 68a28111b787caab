// Package ident generates identifiers and key secrets, and validates the identifiers that callers choose.
//
// Identifiers are written to the log and can never be erased. So those that come from outside must be short, printable
// and not look like a secret.
package ident

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/remit-gateway/remit/api"
)

// MaxLength limits the length of an identifier, in bytes.
//
//remit:limit Requests | bytes | An id
const MaxLength = 128

// encoding is Crockford's base 32 in lower case. Its alphabet is in ASCII order, so encoded ids sort as their bytes do.
var encoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// New returns the prefix and 120 random bits. The result is safe in a URL path and as one token of a NATS subject.
func New(prefix string) string {
	var random [15]byte
	_, _ = rand.Read(random[:]) // never fails
	return prefix + encoding.EncodeToString(random[:])
}

// NewAt is like New, but the ids sort by time: 48 bits hold the Unix time in milliseconds, and 72 are random.
func NewAt(prefix string, at time.Time) string {
	var id [15]byte
	binary.BigEndian.PutUint64(id[:], uint64(at.UnixMilli())<<16)
	_, _ = rand.Read(id[6:]) // never fails
	return prefix + encoding.EncodeToString(id[:])
}

// TimeOf returns the time in an id from NewAt.
func TimeOf(id string) time.Time {
	var millis [8]byte
	decoded, _ := encoding.DecodeString(id[strings.IndexByte(id, '_')+1:])
	copy(millis[2:], decoded)
	return time.UnixMilli(int64(binary.BigEndian.Uint64(millis[:]))).UTC()
}

// NewSecret returns a new secret for a key: api.SecretPrefix and 240 random bits.
func NewSecret() string { return New(New(api.SecretPrefix)) }

// DeriveSecret returns a secret in the form of NewSecret's, which only a holder of the parent secret can work out.
func DeriveSecret(parent, id string) string {
	mac := hmac.New(sha256.New, []byte(parent))
	mac.Write([]byte("remit delegation\x00" + id))
	return api.SecretPrefix + encoding.EncodeToString(mac.Sum(nil)[:30])
}

// HashSecret returns the form in which a secret is stored. Secrets are long and random, so a slow password hash is not
// needed.
func HashSecret(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// InvalidReason returns the reason why an identifier is invalid, or "" if it is valid. The reason does not quote the
// identifier, which may be a secret. The empty identifier is valid.
func InvalidReason(id string) string {
	switch {
	case len(id) > MaxLength:
		return fmt.Sprintf("is longer than %d bytes", MaxLength)
	case !IsPrintable(id):
		return "must be text without control characters"
	case strings.Contains(id, api.SecretPrefix):
		return "looks like a key's secret, which must not be recorded"
	default:
		return ""
	}
}

// IsPrintable reports whether a text is valid UTF-8 without control characters.
func IsPrintable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

var tenantID = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)

// IsTenant reports whether id has the form of a tenant's id: lower-case words joined by hyphens.
func IsTenant(id string) bool { return tenantID.MatchString(id) }

// Check returns an *api.Problem that names the field if any of the values is not a valid identifier.
func Check(field string, values ...string) error {
	for _, value := range values {
		if reason := InvalidReason(value); reason != "" {
			return api.CodeInvalid.Problemf("%s %s", field, reason)
		}
	}
	return nil
}

// Require is like Check, but also refuses an empty value.
func Require(field, value string) error {
	if value == "" {
		return api.CodeInvalid.Problemf("%s is required", field)
	}
	return Check(field, value)
}

// RequireInPath is like Require, but also refuses the values that cannot be a segment of a URL's path.
func RequireInPath(field, value string) error {
	if value == "." || value == ".." || value == "/" {
		return api.CodeInvalid.Problemf("%s cannot be . or .. or /, which no URL can address", field)
	}
	return Require(field, value)
}

// Derive returns the prefix and 120 bits of a hash of the parts. It is for ids that must come out the same on a retry
// or a replay.
func Derive(prefix string, parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return prefix + encoding.EncodeToString(sum[:15])
}
