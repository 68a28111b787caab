package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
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
	used := e.token("direct", 300, usable(2))
	equal(t, "a first use", result(e.redeem(used, 100, "first")), "accepted")
	s.cli("signing-key", "retire", "--all")
	equal(t, "a retry of that use", result(e.redeem(used, 100, "first")), "accepted")
	equal(t, "a second use", result(e.redeem(used, 100, "second")), "bad_token")
	equal(t, "the retired key's token", result(e.redeem(old, 100, "o")), "bad_token")
	again := must(s.as(s.buyer).RequestToken(t.Context(), request))
	equal(t, "the token in a retry", again.Token, "")
	contains(t, again.Message, "has been retired")
	equal(t, "a new token", result(e.redeem(e.token("direct", 200), 200, "o")), "accepted")
}

func TestALossRetiresEverySigningKey(t *testing.T) {
	signingKeys := func(s *shop) string {
		return must(filepath.Glob(filepath.Join(s.Data, "nats/jetstream/*/streams/REMIT_SIGNING_KEYS")))[0]
	}
	cutSigningKeys := func(s *shop) {
		block := filepath.Join(signingKeys(s), "msgs", "1.blk")
		succeeds(s.t, os.Truncate(block, must(os.Stat(block)).Size()*3/4))
	}
	for name, lose := range map[string]func(s *shop){
		"a restore": func(s *shop) {
			file := filepath.Join(s.t.TempDir(), "backup.zip")
			s.cli("backup", file, "--data", s.Data)
			s.Data = s.t.TempDir()
			contains(s.t, s.cli("restore", file, "--data", s.Data), "Every signing key is retired")
		},
		"a cut log, and no stream of signing keys": func(s *shop) {
			succeeds(s.t, os.Truncate(logBlock(s.Data), must(os.Stat(logBlock(s.Data))).Size()-10))
			succeeds(s.t, os.RemoveAll(signingKeys(s)))
			s.cli("recover", "--data", s.Data)
		},
		"a cut stream of signing keys": func(s *shop) {
			cutSigningKeys(s)
			contains(s.t, s.cli("recover", "--data", s.Data), "Every signing key is retired", "nothing is frozen")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, ctx := startShop(t, noEngine), t.Context()
			s.change("\nroles: [{name: buyer, scopes: [spend:request]}]", guardedTool)
			e, verifier := s.open("EUR", 1000), client.NewVerifier(s.steadyAddress())
			permit := func(id string) string { return must(s.as(s.buyer).Ask(ctx, intent(id, "run", "free"))).Permit }
			check := func(permit string) error {
				_, err := verifier.Verify(ctx, permit, "free", []byte("{}"))
				return err
			}
			first, token := permit("first"), e.token("direct", 100)
			s.cli("signing-key", "rotate")
			second := permit("second")
			equal(t, "a permit before the loss", check(permit("third")), nil)
			succeeds(t, s.Stop())

			lose(s)
			s.restart()
			keys := must(s.root().JWKS(ctx))
			equal(t, "keys in the JWKS", len(keys.Keys), 1)
			equal(t, "retirements in the log", strings.Count(s.cli("log", "export"), "remit.signing_key.retired"), 2)
			verifier.Now = func() time.Time { return time.Now().Add(client.KeyCacheLifetime) }
			equal(t, "the first key's permit", check(first), client.ErrBadPermit)
			equal(t, "the second key's permit", check(second), client.ErrBadPermit)
			_, err := verifier.VerifyToken(ctx, token.Token, client.Charge{MerchantID: "direct", AmountMinor: 100, Currency: "EUR"})
			contains(t, fmt.Sprint(err), "bad_token")

			for _, freeze := range must(s.root().Freezes(ctx, client.Page{})).Items {
				s.cli("key", "confirm", "--all")
				s.cli("unfreeze", freeze.FreezeID)
			}
			equal(t, "the token pays", result(e.redeem(token, 100, "order")) == "accepted", false)
			s.restart()
			equal(t, "the key after a restart", must(s.root().JWKS(ctx)).Keys[0], keys.Keys[0])
			equal(t, "a new permit", check(permit("new")), nil)
			e.used(100, 100)
		})
	}
}
