// Package seal makes short-lived values that only Remit can read or forge: the console's cookies, and its word on who has signed in.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"time"

	"github.com/go-json-experiment/json"
)

// PassPrefix starts the sealed email of a person who has signed in, which the API takes in place of their key's secret.
const PassPrefix = "remit_pass_"

// Sealer seals values of one kind.
type Sealer[T any] struct{ cipher cipher.AEAD }

// New returns a sealer that opens nothing which was sealed for another purpose.
func New[T any](key [32]byte, purpose string) Sealer[T] {
	derived, _ := hkdf.Key(sha256.New, key[:], nil, "remit seal "+purpose, len(key)) // none of these fails at these lengths
	block, _ := aes.NewCipher(derived)
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return Sealer[T]{aead}
}

type envelope[T any] struct {
	Value T
	Until int64
}

// Seal gives text that is safe in a cookie or a header.
func (s Sealer[T]) Seal(value T, until time.Time) string {
	plain, _ := json.Marshal(envelope[T]{value, until.Unix()}) // what cannot be written is not opened
	return base64.RawURLEncoding.EncodeToString(s.cipher.Seal(nil, nil, plain, nil))
}

// Open returns a value that is genuine, and whose time has not passed.
func (s Sealer[T]) Open(text string, now time.Time) (value T, ok bool) {
	var opened envelope[T]
	sealed, _ := base64.RawURLEncoding.DecodeString(text)
	plain, err := s.cipher.Open(nil, nil, sealed, nil)
	if err != nil || json.Unmarshal(plain, &opened) != nil || now.Unix() >= opened.Until {
		return value, false
	}
	return opened.Value, true
}
