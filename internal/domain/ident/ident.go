// Package ident makes and checks identifiers. They go into the log, and so can never be erased.
package ident

import (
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

// MaxLength is the most bytes that an identifier has.
const MaxLength = 128

var encoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// New returns the prefix and 120 random bits. The result is safe in a URL path and as one token of a NATS subject.
func New(prefix string) string {
	var random [15]byte
	_, _ = rand.Read(random[:]) // never fails
	return prefix + encoding.EncodeToString(random[:])
}

// NewAt is New for an id that sorts by a time: it has that time's milliseconds, and 72 random bits.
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

// NewSecret returns a key's secret.
func NewSecret() string { return New(New(api.SecretPrefix)) }

// HashSecret gives the form in which a secret is stored. Secrets are random, so the hash need not be slow.
func HashSecret(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Fault says what is wrong with an identifier, without repeating it, or "" if nothing is. The empty one passes.
func Fault(id string) string {
	switch {
	case len(id) > MaxLength:
		return fmt.Sprintf("is longer than %d bytes", MaxLength)
	case !utf8.ValidString(id) || strings.ContainsFunc(id, unicode.IsControl):
		return "must be text without control characters"
	case strings.Contains(id, api.SecretPrefix):
		return "looks like a key's secret, which must not be recorded"
	default:
		return ""
	}
}

var tenantID = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)

// IsTenant reports whether a tenant could have this id.
func IsTenant(id string) bool { return tenantID.MatchString(id) }

// Check returns an *api.Problem, which names the field, if one of its values has a Fault.
func Check(field string, values ...string) error {
	for _, value := range values {
		if fault := Fault(value); fault != "" {
			return api.CodeInvalid.Problemf("%s %s", field, fault)
		}
	}
	return nil
}

// Require is Check for an id that cannot be left out.
func Require(field, value string) error {
	if value == "" {
		return api.CodeInvalid.Problemf("%s is required", field)
	}
	return Check(field, value)
}

// RequireInPath is Require for an id that becomes part of a URL's path.
func RequireInPath(field, value string) error {
	if value == "." || value == ".." || value == "/" {
		return api.CodeInvalid.Problemf("%s cannot be . or .. or /, which no URL can address", field)
	}
	return Require(field, value)
}

// Derive returns the prefix and 120 bits that follow from the parts, for an id that a rule must come to again.
func Derive(prefix string, parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return prefix + encoding.EncodeToString(sum[:15])
}
