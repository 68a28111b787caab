package payloads_test

import (
	"errors"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestEveryVersionOfARotatingSecretEndsWithItsKey(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	for name, destroy := range map[string]func(payloads.Rotating, string) error{
		"destroyed": func(secret payloads.Rotating, last string) error { return secret.Destroy(ctx, last) },
		"erased": func(payloads.Rotating, string) error {
			return r.Erase(ctx, testbed.Must(r.Match(ctx, api.Erasure{User: "ann"})), time.Now().Add(time.Minute))
		},
	} {
		owner := payloads.Owner{Kind: payloads.ConnectionTokens, ID: name, Tenant: "acme", User: "ann"}
		secret := payloads.Rotating{Store: r.Store, Owner: owner, Lifetime: time.Hour}
		testbed.Check(t, secret.Create(ctx))
		key := r.sealed(payloads.Stream, secret.KeyRef)
		forgotten, last := testbed.Must(secret.Put(ctx, []byte("first"))), testbed.Must(secret.Put(ctx, []byte("second")))
		if got := string(testbed.Must(secret.Get(ctx, last))); got != "second" {
			t.Errorf("%s: read %q", name, got)
		}

		testbed.Check(t, destroy(secret, last))
		_, getErr := secret.Get(ctx, forgotten)
		_, putErr := secret.Put(ctx, []byte("third"))
		if !errors.Is(getErr, payloads.ErrGone) || !errors.Is(putErr, payloads.ErrGone) || r.onDisk(key) {
			t.Errorf("%s: reading gave %v, writing %v, and the key is on disk: %t", name, getErr, putErr, r.onDisk(key))
		}
	}
}
