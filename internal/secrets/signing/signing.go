// Package signing signs permits and spend tokens.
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

// Signer signs one type of JWS. The private keys are sealed in a store of their own, so that every instance can reach them.
type Signer struct {
	Store *payloads.Vault
	// Type is the typ header.
	Type string

	opened sync.Map // of *opened, by key id
}

type opened struct {
	private ed25519.PrivateKey
	// header is encoded, and has the dot after it.
	header []byte
}

// Create makes a key and stores its private half. It signs nothing until the event is in the log.
func (s *Signer) Create(ctx context.Context, by events.Actor) (*events.SigningKeyCreated, error) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	key := &events.SigningKeyCreated{By: by, PublicKey: base64url.EncodeToString(public)}
	thumbprint := sha256.Sum256(fmt.Appendf(nil, `{"crv":"Ed25519","kty":"OKP","x":"%s"}`, key.PublicKey)) // RFC 7638
	key.KeyID = base64url.EncodeToString(thumbprint[:])
	key.PrivateKeyRef, err = s.Store.Put(ctx, payloads.Owner{Kind: payloads.SigningKey, ID: key.KeyID}, private.Seed())
	return key, err
}

// IsSound reports whether a key's private half is there, and is not sealed under a key file that has since been replaced.
func (s *Signer) IsSound(ctx context.Context, key *events.SigningKeyCreated) (bool, error) {
	return s.Store.IsCurrent(ctx, key.PrivateKeyRef, payloads.SigningKey, key.KeyID)
}

func (s *Signer) open(ctx context.Context, key *events.SigningKeyCreated) (*opened, error) {
	known, _ := s.opened.Load(key.KeyID)
	if found, ok := known.(*opened); ok {
		return found, nil
	}
	seed, err := s.Store.Get(ctx, key.PrivateKeyRef, payloads.SigningKey, key.KeyID)
	if err != nil {
		return nil, fmt.Errorf("open the signing key %s: %w", key.KeyID, err)
	}
	return s.keep(key.KeyID, seed), nil
}

func (s *Signer) keep(keyID string, seed []byte) *opened {
	header := fmt.Appendf(nil, `{"alg":"EdDSA","kid":"%s","typ":"%s"}`, keyID, s.Type)
	found := &opened{private: ed25519.NewKeyFromSeed(seed), header: append(base64url.AppendEncode(nil, header), '.')}
	s.opened.Store(keyID, found)
	return found
}

// Sign returns a compact JWS. Ed25519 is deterministic, so equal claims give an equal one.
// The error is payloads.ErrGone if the key's private half has been lost.
func (s *Signer) Sign(ctx context.Context, key *events.SigningKeyCreated, claims any) (string, error) {
	signer, err := s.open(ctx, key)
	if err != nil {
		return "", err
	}
	draft, _ := drafts.Get().(*draft)
	defer drafts.Put(draft)
	draft.claims.Reset()
	if err := json.MarshalWrite(&draft.claims, claims); err != nil {
		return "", err
	}
	signed := base64url.AppendEncode(append(draft.token[:0], signer.header...), draft.claims.Bytes())
	draft.token = base64url.AppendEncode(append(signed, '.'), ed25519.Sign(signer.private, signed))
	return string(draft.token), nil
}

type draft struct {
	claims bytes.Buffer
	token  []byte
}

var drafts = sync.Pool{New: func() any { return new(draft) }}
