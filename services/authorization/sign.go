package authorization

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/payloads"
)

var base64url = base64.RawURLEncoding

// signers holds the private keys, which are sealed in a store of their own so that every instance can reach them.
type signers struct {
	store  *payloads.Vault
	opened sync.Map // of *signer, by key id
}

type signer struct {
	private ed25519.PrivateKey
	// header is a permit's encoded header, and the dot after it.
	header []byte
}

// create makes a key and stores its private half. It signs nothing until the event is in the log.
func (s *signers) create(ctx context.Context, by events.Actor) (*events.SigningKeyCreated, error) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	key := &events.SigningKeyCreated{By: by, PublicKey: base64url.EncodeToString(public)}
	thumbprint := sha256.Sum256(fmt.Appendf(nil, `{"crv":"Ed25519","kty":"OKP","x":"%s"}`, key.PublicKey)) // RFC 7638
	key.KeyID = base64url.EncodeToString(thumbprint[:])
	key.PrivateKeyRef, err = s.store.Put(ctx, payloads.Owner{Kind: payloads.SigningKey, ID: key.KeyID}, private.Seed())
	return key, err
}

func (s *signers) open(ctx context.Context, key *events.SigningKeyCreated) (*signer, error) {
	known, _ := s.opened.Load(key.KeyID)
	if opened, ok := known.(*signer); ok {
		return opened, nil
	}
	seed, err := s.store.Get(ctx, key.PrivateKeyRef, payloads.SigningKey, key.KeyID)
	if err != nil {
		return nil, fmt.Errorf("open the signing key %s: %w", key.KeyID, err)
	}
	header := fmt.Appendf(nil, `{"alg":"EdDSA","kid":"%s","typ":"%s"}`, key.KeyID, api.PermitType)
	opened := &signer{private: ed25519.NewKeyFromSeed(seed), header: append(base64url.AppendEncode(nil, header), '.')}
	s.opened.Store(key.KeyID, opened)
	return opened, nil
}

// sign returns a compact JWS. Ed25519 is deterministic, so equal claims give an equal permit.
func (s *signers) sign(ctx context.Context, key *events.SigningKeyCreated, permit api.Permit) (string, error) {
	signer, err := s.open(ctx, key)
	if err != nil {
		return "", err
	}
	claims, err := json.Marshal(&permit)
	if err != nil {
		return "", err
	}
	token := make([]byte, 0, len(signer.header)+base64url.EncodedLen(len(claims))+1+base64url.EncodedLen(ed25519.SignatureSize))
	token = base64url.AppendEncode(append(token, signer.header...), claims)
	signature := ed25519.Sign(signer.private, token)
	return string(base64url.AppendEncode(append(token, '.'), signature)), nil
}

// jwks lists every key that has ever signed, newest first.
func (s *state) jwks() (set api.JWKS) {
	for _, key := range slices.Backward(s.signingKeys) {
		set.Keys = append(set.Keys, api.JWK{KeyID: key.KeyID, KeyType: "OKP", Curve: "Ed25519", Algorithm: "EdDSA", Use: "sig", X: key.PublicKey})
	}
	return set
}
