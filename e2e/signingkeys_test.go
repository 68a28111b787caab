package e2e

import (
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
)

func TestARetiredKeysPermitsAreNeitherAcceptedNorHandedOut(t *testing.T) {
	t.Parallel()
	w := start(t, "", noEngine)
	key := w.bot()
	ask := func(id string) *api.Decision {
		return must(w.as(key).Ask(t.Context(), api.Intent{IntentID: id, RunID: "run", Tool: "search", User: "u", Arguments: []byte(`{}`)}))
	}
	var ahead time.Duration
	verifier := client.NewVerifier(w.steadyAddress())
	verifier.Now = func() time.Time { return time.Now().Add(ahead) }
	check := func(permit string) error {
		_, err := verifier.Verify(t.Context(), permit, "search", []byte(`{}`))
		return err
	}
	leaked := must(w.root().JWKS(t.Context())).Keys[0].KeyID
	equal(t, "a permit that fills the verifier's cache", check(ask("first").Permit), nil)
	old := ask("old").Permit
	w.cli("signing-key", "rotate")
	kept := ask("kept").Permit

	_, err := w.as(key).RetireSigningKey(t.Context(), leaked)
	contains(t, err.Error(), "admin:keys")
	_, err = w.root().RetireSigningKey(t.Context(), "unknown")
	contains(t, err.Error(), "no signing key has this id")
	w.cli("signing-key", "retire", "--", leaked)
	equal(t, "keys after a second retirement of one", len(must(w.root().RetireSigningKey(t.Context(), leaked)).Keys), 1)

	ahead = client.KeyCacheLifetime
	equal(t, "a permit of the retired key", check(old), client.ErrBadPermit)
	equal(t, "a permit of the other key", check(kept), nil)
	w.restart()
	equal(t, "a retry under the retired key", ask("old").Permit, "")
	contains(t, ask("old").Message, "has been retired")
	equal(t, "a retry under the other key", ask("kept").Permit, kept)

	w.cli("signing-key", "retire", "--all")
	equal(t, "a retry once all are retired", ask("kept").Permit, "")
	equal(t, "a new permit", check(ask("new").Permit), nil)
	equal(t, "keys in the end", len(must(w.root().JWKS(t.Context())).Keys), 1)
}

func TestARetiredKeysTokenDoesNotPay(t *testing.T) {
	s := startShop(t, noEngine)
	e := s.open("EUR", 50000)
	request := e.request("direct", 100)
	old := must(s.as(s.buyer).Spend(t.Context(), request))
	s.cli("signing-key", "retire", "--all")
	equal(t, "the retired key's token", result(e.redeem(old, 100, "o")), "bad_token")
	again := must(s.as(s.buyer).RequestToken(t.Context(), request))
	equal(t, "the token in a retry", again.Token, "")
	contains(t, again.Message, "has been retired")
	equal(t, "a new token", result(e.redeem(e.token("direct", 200), 200, "o")), "accepted")
}
