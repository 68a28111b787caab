package payloads

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/remit-gateway/remit/internal/secrets/keyring"
)

// Rotating is a secret in a Store that is often replaced, such as a person's OAuth tokens.
//
// Overwriting each version would be too slow. So every version is also sealed under a key of the secret's own, and
// overwriting that one entry destroys them all. The key has the same owner as the versions, so an erasure finds it.
type Rotating struct {
	Store *Store
	Owner Owner
	// KeyRef refers to the secret's key. Create sets it.
	KeyRef string
	// Lifetime is how long the key is kept, and so the longest that any version can be read.
	Lifetime time.Duration
}

// Create stores a new key.
func (r *Rotating) Create(ctx context.Context) (err error) {
	var key keyring.Key
	_, _ = rand.Read(key[:]) // it never fails
	owner := r.Owner
	owner.Kind = rotatingKey
	r.KeyRef, err = r.Store.Put(ctx, owner, key[:], r.Lifetime)
	return err
}

func (r Rotating) key(ctx context.Context) (key keyring.Key, err error) {
	content, err := r.Store.Get(ctx, r.KeyRef, rotatingKey, r.Owner.ID)
	copy(key[:], content)
	return key, err
}

// Put stores a version, and returns its reference once it is durable. It returns ErrGone if the key is.
func (r Rotating) Put(ctx context.Context, content []byte) (ref string, err error) {
	key, err := r.key(ctx)
	if err != nil {
		return "", err
	}
	return r.Store.Put(ctx, r.Owner, cipherOf(key, r.Owner.ID).Seal(nil, nil, content, nil), r.Lifetime)
}

// Get returns a version. It returns ErrGone if that or the key is.
func (r Rotating) Get(ctx context.Context, ref string) ([]byte, error) {
	key, err := r.key(ctx)
	if err != nil {
		return nil, err
	}
	sealed, err := r.Store.Get(ctx, ref, r.Owner.Kind, r.Owner.ID)
	if err != nil {
		return nil, err
	}
	content, err := cipherOf(key, r.Owner.ID).Open(nil, nil, sealed, nil)
	if err != nil {
		return nil, fmt.Errorf("a payload of %s was sealed with another key", r.Owner.ID)
	}
	return content, nil
}

// Discard deletes a version, if it is still there, without overwriting it.
func (r Rotating) Discard(ctx context.Context, ref string) error {
	return r.Store.delete(ctx, ref, r.Owner.Kind, r.Owner.ID, false)
}

// Destroy overwrites the key, which makes every version unreadable, and deletes the last version.
func (r Rotating) Destroy(ctx context.Context, lastRef string) error {
	return cmp.Or(r.Store.Delete(ctx, r.KeyRef, rotatingKey, r.Owner.ID), r.Discard(ctx, lastRef))
}
