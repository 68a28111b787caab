// Package signing signs permits for authorization and spend tokens for the issuer, as JWS with Ed25519. The public keys
// are in the log, and the private keys are sealed in a vault.
package signing

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"sync"

	"crypto/ed25519"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
)

var base64url = base64.RawURLEncoding

// Signer signs one type of JWS. It reads private keys from a vault in NATS, so that every instance can sign with the
// same key.
type Signer struct {
	Vault *payloads.Vault
	// Type is the typ header.
	Type string

	loaded sync.Map // of *loadedKey, by key id
}

type loadedKey struct {
	private ed25519.PrivateKey
	// header is the encoded JWS header, followed by a dot.
	header []byte
}

// Create generates a key and stores its private half. The key is used only after the returned event is in the log.
func (s *Signer) Create(ctx context.Context, by events.Actor) (*events.SigningKeyCreated, error) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	key := &events.SigningKeyCreated{By: by, PublicKey: base64url.EncodeToString(public)}
	thumbprint := sha256.Sum256(fmt.Appendf(nil, `{"crv":"Ed25519","kty":"OKP","x":"%s"}`, key.PublicKey)) // RFC 7638
	key.KeyID = base64url.EncodeToString(thumbprint[:])
	key.PrivateKeyRef, err = s.Vault.Put(ctx, payloads.Owner{Kind: payloads.SigningKey, ID: key.KeyID}, private.Seed())
	return key, err
}

// IsUsable reports whether a key's private half exists and is sealed under the current signing.key.
func (s *Signer) IsUsable(ctx context.Context, key *events.SigningKeyCreated) (bool, error) {
	return s.Vault.IsCurrent(ctx, key.PrivateKeyRef, payloads.SigningKey, key.KeyID)
}

func (s *Signer) open(ctx context.Context, key *events.SigningKeyCreated) (*loadedKey, error) {
	known, _ := s.loaded.Load(key.KeyID)
	if found, ok := known.(*loadedKey); ok {
		return found, nil
	}
	seed, err := s.Vault.Get(ctx, key.PrivateKeyRef, payloads.SigningKey, key.KeyID)
	if err != nil {
		return nil, fmt.Errorf("open the signing key %s: %w", key.KeyID, err)
	}
	return s.cache(key.KeyID, seed), nil
}

func (s *Signer) cache(keyID string, seed []byte) *loadedKey {
	header := fmt.Appendf(nil, `{"alg":"EdDSA","kid":"%s","typ":"%s"}`, keyID, s.Type)
	found := &loadedKey{private: ed25519.NewKeyFromSeed(seed), header: append(base64url.AppendEncode(nil, header), '.')}
	s.loaded.Store(keyID, found)
	return found
}

// Sign returns a compact JWS. Ed25519 is deterministic, so the same claims always give the same token. The error is
// payloads.ErrGone if the private key has been lost.
func (s *Signer) Sign(ctx context.Context, key *events.SigningKeyCreated, claims any) (string, error) {
	signer, err := s.open(ctx, key)
	if err != nil {
		return "", err
	}
	buffer, _ := bufferPool.Get().(*buffers)
	defer bufferPool.Put(buffer)
	buffer.claims.Reset()
	if err := json.MarshalWrite(&buffer.claims, claims); err != nil {
		return "", err
	}
	signed := base64url.AppendEncode(append(buffer.token[:0], signer.header...), buffer.claims.Bytes())
	buffer.token = base64url.AppendEncode(append(signed, '.'), ed25519.Sign(signer.private, signed))
	return string(buffer.token), nil
}

// buffers are reused between signatures, since there is one for every allowed call.
type buffers struct {
	claims bytes.Buffer
	token  []byte
}

var bufferPool = sync.Pool{New: func() any { return new(buffers) }}
