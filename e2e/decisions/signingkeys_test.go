package decisions_test

import (
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestARetiredKeysPermitsAreNeitherAcceptedNorHandedOut(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "", testkit.NoEngine)
	key := s.NewBot()
	ask := func(id string) *api.Decision {
		return testbed.Must(s.As(key).Ask(t.Context(),
			api.Intent{IntentID: id, RunID: "run", Tool: "search", User: "u", Arguments: []byte(`{}`)}))
	}
	var ahead time.Duration
	verifier := client.NewVerifier(s.StableURL())
	verifier.Now = func() time.Time { return time.Now().Add(ahead) }
	check := func(permit string) error {
		_, err := verifier.Verify(t.Context(), permit, "search", []byte(`{}`))
		return err
	}
	leaked := testbed.Must(s.Root().JWKS(t.Context())).Keys[0].KeyID
	testkit.Equal(t, "a permit that fills the verifier's cache", check(ask("first").Permit), nil)
	old := ask("old").Permit
	s.CLI("signing-key", "rotate")
	kept := ask("kept").Permit

	_, err := s.As(key).RetireSigningKey(t.Context(), leaked)
	testkit.Contains(t, err.Error(), "admin:keys")
	_, err = s.Root().RetireSigningKey(t.Context(), "unknown")
	testkit.Contains(t, err.Error(), "no signing key has this id")
	s.CLI("signing-key", "retire", "--", leaked)
	testkit.Equal(t, "keys after a second retirement of one", len(testbed.Must(s.Root().RetireSigningKey(t.Context(), leaked)).Keys), 1)

	ahead = client.KeyCacheLifetime
	testkit.Equal(t, "a permit of the retired key", check(old), client.ErrBadPermit)
	testkit.Equal(t, "a permit of the other key", check(kept), nil)
	s.Restart()
	testkit.Equal(t, "a retry under the retired key", ask("old").Permit, "")
	testkit.Contains(t, ask("old").Message, "has been retired")
	testkit.Equal(t, "a retry under the other key", ask("kept").Permit, kept)

	s.CLI("signing-key", "retire", "--all")
	testkit.Equal(t, "a retry once all are retired", ask("kept").Permit, "")
	testkit.Equal(t, "a new permit", check(ask("new").Permit), nil)
	testkit.Equal(t, "keys in the end", len(testbed.Must(s.Root().JWKS(t.Context())).Keys), 1)
}

func TestARetiredKeysTokenDoesNotPay(t *testing.T) {
	f := testkit.StartSpending(t, testkit.NoEngine)
	task := f.OpenTask("EUR", 50000)
	request := task.SpendRequest("direct", 100)
	old := testbed.Must(f.As(f.Buyer).Spend(t.Context(), request))
	used := task.Token("direct", 300, testkit.WithMaxUses(2))
	testkit.Equal(t, "a first use", testkit.Result(task.Redeem(used, 100, "first")), "accepted")
	f.CLI("signing-key", "retire", "--all")
	testkit.Equal(t, "a retry of that use", testkit.Result(task.Redeem(used, 100, "first")), "accepted")
	testkit.Equal(t, "a second use", testkit.Result(task.Redeem(used, 100, "second")), "bad_token")
	testkit.Equal(t, "the retired key's token", testkit.Result(task.Redeem(old, 100, "o")), "bad_token")
	again := testbed.Must(f.As(f.Buyer).RequestToken(t.Context(), request))
	testkit.Equal(t, "the token in a retry", again.Token, "")
	testkit.Contains(t, again.Message, "has been retired")
	testkit.Equal(t, "a new token", testkit.Result(task.Redeem(task.Token("direct", 200), 200, "o")), "accepted")
}
