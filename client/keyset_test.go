package client

import (
	"context"
	"crypto/ed25519"
	"errors"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
)

func TestStaleKeysAreNotTrustedWhenARefreshFails(t *testing.T) {
	var outage error
	keys := &keySet{fetch: func(context.Context) (*api.JWKS, error) {
		return &api.JWKS{Keys: []api.JWK{{KeyID: "k", X: base64url(make([]byte, ed25519.PublicKeySize))}}}, outage
	}}
	fetched := time.Now()
	if _, err := keys.find(t.Context(), "k", fetched); err != nil {
		t.Fatal(err)
	}
	outage = errors.New("no answer")
	for age, want := range map[time.Duration]error{KeyCacheLifetime - 1: nil, KeyCacheLifetime: outage, -KeyCacheLifetime: outage} {
		if _, err := keys.find(t.Context(), "k", fetched.Add(age)); !errors.Is(err, want) {
			t.Errorf("at the age of %s, the error is %v and not %v", age, err, want)
		}
	}
}
