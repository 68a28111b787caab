package durability_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestALossRetiresEverySigningKey(t *testing.T) {
	signingKeys := func(f *testkit.SpendingFixture) string {
		return testbed.Must(filepath.Glob(filepath.Join(f.Data, "nats/jetstream/*/streams/REMIT_SIGNING_KEYS")))[0]
	}
	cutSigningKeys := func(f *testkit.SpendingFixture) {
		block := filepath.Join(signingKeys(f), "msgs", "1.blk")
		testbed.Check(f.T, os.Truncate(block, testbed.Must(os.Stat(block)).Size()*3/4))
	}
	for name, lose := range map[string]func(f *testkit.SpendingFixture){
		"a restore": func(f *testkit.SpendingFixture) {
			file := filepath.Join(f.T.TempDir(), "backup.zip")
			f.CLI("backup", file, "--data", f.Data)
			f.Data = f.T.TempDir()
			testkit.Contains(f.T, f.CLI("restore", file, "--data", f.Data), "Every signing key is retired")
		},
		"a cut log, and no stream of signing keys": func(f *testkit.SpendingFixture) {
			testbed.Check(f.T, os.Truncate(logBlock(f.Data), testbed.Must(os.Stat(logBlock(f.Data))).Size()-10))
			testbed.Check(f.T, os.RemoveAll(signingKeys(f)))
			f.CLI("recover", "--data", f.Data)
		},
		"a cut stream of signing keys": func(f *testkit.SpendingFixture) {
			cutSigningKeys(f)
			testkit.Contains(f.T, f.CLI("recover", "--data", f.Data), "Every signing key is retired", "nothing is frozen")
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := testkit.StartSpending(t, testkit.NoEngine)
			ctx := t.Context()
			f.EditPolicy("\nroles: [{name: buyer, scopes: [spend:request]}]", guardedTool)
			task := f.OpenTask("EUR", 1000)
			verifier := client.NewVerifier(f.StableURL())
			permit := func(id string) string {
				return testbed.Must(f.As(f.Buyer).Ask(ctx, testkit.Intent(id, "run", "free"))).Permit
			}
			check := func(permit string) error {
				_, err := verifier.Verify(ctx, permit, "free", []byte("{}"))
				return err
			}
			first := permit("first")
			token := task.Token("direct", 100)
			f.CLI("signing-key", "rotate")
			second := permit("second")
			testkit.Equal(t, "a permit before the loss", check(permit("third")), nil)
			testbed.Check(t, f.Stop())

			lose(f)
			f.Restart()
			keys := testbed.Must(f.Root().JWKS(ctx))
			testkit.Equal(t, "keys in the JWKS", len(keys.Keys), 1)
			testkit.Equal(t, "retirements in the log", strings.Count(f.CLI("log", "export"), "remit.signing_key.retired"), 2)
			verifier.Now = func() time.Time { return time.Now().Add(client.KeyCacheLifetime) }
			testkit.Equal(t, "the first key's permit", check(first), client.ErrBadPermit)
			testkit.Equal(t, "the second key's permit", check(second), client.ErrBadPermit)
			_, err := verifier.VerifyToken(ctx, token.Token, client.Charge{MerchantID: "direct", AmountMinor: 100, Currency: "EUR"})
			testkit.Contains(t, fmt.Sprint(err), "bad_token")

			for _, freeze := range testbed.Must(f.Root().Freezes(ctx, client.Page{})).Items {
				f.CLI("key", "confirm", "--all")
				f.CLI("unfreeze", freeze.FreezeID)
			}
			testkit.Equal(t, "the token pays", testkit.Result(task.Redeem(token, 100, "order")) == "accepted", false)
			f.Restart()
			testkit.Equal(t, "the key after a restart", testbed.Must(f.Root().JWKS(ctx)).Keys[0], keys.Keys[0])
			testkit.Equal(t, "a new permit", check(permit("new")), nil)
			task.UseToken(100, 100)
		})
	}
}
