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

// Digester turns a hash into the digest that the log may hold, and back.
//
// A digest is the hash encrypted under a key of its tenant. Equal hashes give equal digests, and without the key
// nobody can test a guess. Unlike a MAC it can be undone, so a permit, which carries the plain hash, can be signed
// again from the log alone. The two halves are enciphered apart, which is sound because each is already uniform.
// A digest under any key but the first ends in a dot and that key's generation.
type Digester struct {
	masters History
	tenants []sync.Map // of cipher.Block, for each generation
}

// NewDigester returns the digester of a keyring's Digests.
func NewDigester(masters History) *Digester {
	return &Digester{masters: masters, tenants: make([]sync.Map, len(masters))}
}

// Digest hides a hash under the key in use.
func (d *Digester) Digest(tenant string, hash [sha256.Size]byte) string {
	return d.digest(d.masters.Generation(), tenant, hash)
}

// DigestLike is Digest under the key of an earlier digest, so that a retry can be compared with it.
// If earlier is empty, or its key is lost, it takes the key in use.
func (d *Digester) DigestLike(earlier, tenant string, hash [sha256.Size]byte) string {
	if earlier != "" {
		if _, generation, err := d.split(earlier); err == nil {
			return d.digest(generation, tenant, hash)
		}
	}
	return d.Digest(tenant, hash)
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

// split returns a digest's encoded hash, and the generation of its key, which is one that the digester has.
func (d *Digester) split(digest string) (encoded string, generation int, err error) {
	encoded, suffix, found := strings.Cut(digest, ".")
	if found {
		if generation, err = strconv.Atoi(suffix); err != nil {
			return "", 0, errMalformedDigest
		}
	}
	if _, err := d.masters.At(generation); err != nil {
		return "", 0, fmt.Errorf("a recorded digest cannot be read: %w", err)
	}
	return encoded, generation, nil
}

// Hash returns the hash in a digest. The error is ErrLost if the digest's key is.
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
