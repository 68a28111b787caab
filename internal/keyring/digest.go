package keyring

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"sync"
)

// Digester turns a hash into the digest that the log may hold, and back.
//
// A digest is the hash encrypted under a key of its tenant. Equal hashes give equal digests, and without the key
// nobody can test a guess. Unlike a MAC it can be undone, so a permit, which carries the plain hash, can be signed
// again from the log alone. The two halves are enciphered apart, which is sound because each is already uniform.
type Digester struct {
	master  Key
	tenants sync.Map // of cipher.Block
}

// NewDigester returns the digester of a keyring's Digests key.
func NewDigester(master Key) *Digester { return &Digester{master: master} }

// Digest hides a hash.
func (d *Digester) Digest(tenant string, hash [sha256.Size]byte) string {
	block := d.block(tenant)
	block.Encrypt(hash[:aes.BlockSize], hash[:aes.BlockSize])
	block.Encrypt(hash[aes.BlockSize:], hash[aes.BlockSize:])
	return base64.RawURLEncoding.EncodeToString(hash[:])
}

// Hash returns the hash in a digest.
func (d *Digester) Hash(tenant, digest string) ([]byte, error) {
	hash, err := base64.RawURLEncoding.DecodeString(digest)
	if err != nil || len(hash) != sha256.Size {
		return nil, errors.New("a recorded digest is malformed")
	}
	block := d.block(tenant)
	block.Decrypt(hash[:aes.BlockSize], hash[:aes.BlockSize])
	block.Decrypt(hash[aes.BlockSize:], hash[aes.BlockSize:])
	return hash, nil
}

func (d *Digester) block(tenant string) cipher.Block {
	known, _ := d.tenants.Load(tenant)
	block, ok := known.(cipher.Block)
	if !ok {
		block, _ = aes.NewCipher(d.master.Derive(tenant)) // the length is right
		d.tenants.Store(tenant, block)
	}
	return block
}

// Derive returns a 256-bit key of its own for each label.
func (k Key) Derive(label string) []byte {
	mac := hmac.New(sha256.New, k[:])
	mac.Write([]byte(label))
	return mac.Sum(nil)
}
