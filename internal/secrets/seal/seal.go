// Package seal encrypts and authenticates short-lived values. The console uses it for its cookies, and to tell the
// gateway who has signed in.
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

// PassPrefix starts the sealed email address of a person who has signed in to the console. The API accepts that in
// place of the secret of the person's key.
const PassPrefix = "remit_pass_"

// Sealer seals values of one kind.
type Sealer[T any] struct{ cipher cipher.AEAD }

// New returns a sealer for one purpose. It cannot open values that were sealed for another.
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

// Seal returns text that is safe in a cookie or a header, and that can be opened until the given time.
func (s Sealer[T]) Seal(value T, until time.Time) string {
	plain, _ := json.Marshal(envelope[T]{value, until.Unix()}) // a value that cannot be encoded fails in Open
	return base64.RawURLEncoding.EncodeToString(s.cipher.Seal(nil, nil, plain, nil))
}

// Open returns the sealed value, if the text is genuine and has not expired.
func (s Sealer[T]) Open(text string, now time.Time) (value T, ok bool) {
	var opened envelope[T]
	sealed, _ := base64.RawURLEncoding.DecodeString(text)
	plain, err := s.cipher.Open(nil, nil, sealed, nil)
	if err != nil || json.Unmarshal(plain, &opened) != nil || now.Unix() >= opened.Until {
		return value, false
	}
	return opened.Value, true
}
