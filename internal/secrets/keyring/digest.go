package keyring

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"sync"
)

// Digester turns the hash of a call's arguments into a digest that is safe to keep in the log, and back.
//
// A digest is the hash encrypted under a key of its tenant. Equal hashes give equal digests, and nobody can test a
// guess without the key. Unlike a MAC it can be reversed, so a permit, which carries the plain hash, can be signed
// again from the log. The two halves of the hash are encrypted as separate AES blocks, which is safe because each is
// already uniformly random.
//
// A digest under any key but the first ends in a dot and that key's generation.
type Digester struct {
	masters History
	tenants []sync.Map // of cipher.Block, for each generation
}

// NewDigester returns the digester of a keyring's Digests.
func NewDigester(masters History) *Digester {
	return &Digester{masters: masters, tenants: make([]sync.Map, len(masters))}
}

// Digest encrypts a hash under the current key.
func (d *Digester) Digest(tenant string, hash [sha256.Size]byte) string {
	return d.digest(d.masters.Generation(), tenant, hash)
}

// DigestLike encrypts a hash under the same key as an earlier digest, so that a retry can be compared with the first
// request. It uses the current key if earlier is empty or its key is lost.
func (d *Digester) DigestLike(earlier, tenant string, hash [sha256.Size]byte) string {
	if earlier != "" {
		if _, generation, err := d.split(earlier); err == nil {
			return d.digest(generation, tenant, hash)
		}
	}
	return d.Digest(tenant, hash)
}

// Generation returns the generation of the current key.
func (d *Digester) Generation() int { return d.masters.Generation() }

// Current returns the digest that the same hash has under the current key, or "" if the digest cannot be decrypted.
func (d *Digester) Current(tenant, digest string) string {
	if _, generation, err := d.split(digest); err == nil && generation == d.Generation() {
		return digest
	}
	hash, err := d.Hash(tenant, digest)
	if err != nil {
		return ""
	}
	return d.Digest(tenant, [sha256.Size]byte(hash))
}

// Digests yields a hash's digest under each key that is not lost, newest first.
func (d *Digester) Digests(tenant string, hash [sha256.Size]byte) iter.Seq[string] {
	return func(yield func(string) bool) {
		for generation := d.masters.Generation(); generation >= 0 && d.masters[generation] != (Key{}); generation-- {
			if !yield(d.digest(generation, tenant, hash)) {
				return
			}
		}
	}
}

func (d *Digester) digest(generation int, tenant string, hash [sha256.Size]byte) string {
	block := d.block(generation, tenant)
	block.Encrypt(hash[:aes.BlockSize], hash[:aes.BlockSize])
	block.Encrypt(hash[aes.BlockSize:], hash[aes.BlockSize:])
	digest := base64.RawURLEncoding.EncodeToString(hash[:])
	if generation > 0 {
		digest += "." + strconv.Itoa(generation)
	}
	return digest
}

var errMalformedDigest = errors.New("a recorded digest is malformed")

// split returns a digest's encrypted hash and the generation of its key. It fails if the digester lacks that key.
func (d *Digester) split(digest string) (encoded string, generation int, err error) {
	encoded, suffix, found := strings.Cut(digest, ".")
	if found {
		generation, err = strconv.Atoi(suffix)
		if err != nil {
			return "", 0, errMalformedDigest
		}
	}
	if _, err := d.masters.At(generation); err != nil {
		return "", 0, fmt.Errorf("a recorded digest cannot be read: %w", err)
	}
	return encoded, generation, nil
}

// Hash decrypts a digest. It returns ErrLost if the digest's key has been lost.
func (d *Digester) Hash(tenant, digest string) ([]byte, error) {
	encoded, generation, err := d.split(digest)
	if err != nil {
		return nil, err
	}
	hash, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || len(hash) != sha256.Size {
		return nil, errMalformedDigest
	}
	block := d.block(generation, tenant)
	block.Decrypt(hash[:aes.BlockSize], hash[:aes.BlockSize])
	block.Decrypt(hash[aes.BlockSize:], hash[aes.BlockSize:])
	return hash, nil
}

func (d *Digester) block(generation int, tenant string) cipher.Block {
	known, _ := d.tenants[generation].Load(tenant)
	block, ok := known.(cipher.Block)
	if !ok {
		block, _ = aes.NewCipher(d.masters[generation].Derive(tenant)) // the length is right
		d.tenants[generation].Store(tenant, block)
	}
	return block
}
