package durability_test

import (
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/app/recovery"
	"github.com/remit-gateway/remit/internal/testbed"
)

var (
	damageTrials = flag.Int("damage", 40, "how many damaged data folders are tried")
	damageSeed   = flag.Uint64("damage-seed", 1, "the seed of the files, and of the damage to each")
)

// corruptions are the ways to damage a file at an offset. Each returns the new content, or nil to delete the file.
var corruptions = []struct {
	name string
	do   func(content []byte, at int) []byte
}{
	{"flip", func(content []byte, at int) []byte {
		content[at] ^= 1 << (at % 8)
		return content
	}},
	{"cut", func(content []byte, at int) []byte { return content[:at] }},
	{"zero", func(content []byte, at int) []byte {
		const sector = 512
		at -= at % sector
		clear(content[at:min(at+sector, len(content))])
		return content
	}},
	{"remove", func([]byte, int) []byte { return nil }},
}

// baseline is what a server had told its callers before its files were damaged.
type baseline struct {
	testkit.Task
	revoked, approver    *api.NewKey
	usedToken, openToken *api.Decision
	// kept and erased are the ids of pending approvals, whose arguments were put in the payload store.
	kept, erased string
	keys         *api.JWKS
	checkpoint   string
}

const damageLimit = 5

// recordBaseline makes decisions of each kind that must survive damage.
func recordBaseline(f *testkit.SpendingFixture) *baseline {
	f.EditPolicy("\nroles: [{name: buyer, scopes: [spend:request]}]",
		fmt.Sprintf("%s\nlimits: [{name: cap, per: [run], max_calls: %d}]", guardedTool, damageLimit))
	before := &baseline{Task: f.OpenTask("EUR", 1000), revoked: f.CreateKey(api.Grant{Tenant: "acme", Role: "buyer"})}
	ctx := f.T.Context()
	before.approver = f.CreateKey(api.Grant{Tenant: "acme", User: "ann", Scopes: []string{"approval:decide"}})
	waiting := func(run string) (approvalID string) {
		asked := testkit.Intent(run, run, "guarded")
		asked.Arguments = fmt.Appendf(nil, `{"run":%q}`, run)
		return testbed.Must(f.As(f.Buyer).Ask(ctx, asked)).ApprovalID
	}
	before.usedToken = before.Token("direct", 100)
	before.openToken = before.Token("direct", 200)
	before.erased = waiting("erased")
	before.keys = testbed.Must(f.Root().RotateSigningKey(ctx))
	f.Restart() // so that a crash leaves snapshots and indexes that are behind
	for i := range damageLimit {
		testbed.Must(f.As(f.Buyer).Ask(ctx, testkit.Intent(i, "full", "free")))
	}
	before.kept = waiting("kept")
	testbed.Must(f.Root().Erase(ctx, api.Erasure{RunID: "erased"}))
	before.checkClickHouse()
	before.checkpoint = testkit.TempFile(f.T, f.CLI("log", "checkpoint"))
	testbed.Must(f.Root().RevokeKey(ctx, before.revoked.KeyID))
	testkit.Equal(f.T, "the token", testkit.Result(before.Redeem(before.usedToken, 100, "first")), "accepted")
	return before
}

// on returns the same baseline, to be checked against another server.
func (before *baseline) on(s *testkit.Server) *baseline {
	again := *before
	again.SpendingFixture = &testkit.SpendingFixture{Server: s, Buyer: before.Buyer, Merchant: before.Merchant}
	return &again
}

// checkIntact checks that nothing has been lost.
func (before *baseline) checkIntact() {
	t := before.T
	ctx := before.T.Context()
	before.checkNothingUndone()
	testkit.Equal(t, "a call past the limit",
		testkit.Verdict(testbed.Must(before.As(before.Buyer).Ask(ctx, testkit.Intent("over", "full", "free")))), "limit_reached")
	testkit.Equal(t, "the open token", testkit.Result(before.Redeem(before.openToken, 200, "first")), "accepted")
	testkit.Equal(t, "the payload", before.argumentsOf(before.kept), `{"run":"kept"}`)
	verifier := client.NewOfflineVerifier(*before.keys)
	testbed.Must(verifier.Verify(ctx,
		testbed.Must(before.As(before.Buyer).Ask(ctx, testkit.Intent("new", "new", "free"))).Permit, "free", []byte("{}")))
	testkit.Contains(t, before.CLI("log", "verify", "--checkpoint", before.checkpoint), "intact")
}

// checkNothingUndone checks what must hold even after a loss: a revocation, an erasure and a token's use all stay in
// force.
func (before *baseline) checkNothingUndone() {
	testkit.Equal(before.T, "the revoked key", before.Status(before.revoked.Secret, "GET /v1/me", ""), http.StatusUnauthorized)
	testkit.Equal(before.T, "the erased payload", before.argumentsOf(before.erased), "")
	again, err := before.As(before.Merchant).Redeem(before.T.Context(),
		api.RedemptionRequest{Token: before.usedToken.Token, MerchantID: "direct", AmountMinor: 100, Currency: "EUR", UseID: "second"})
	testkit.Equal(before.T, "the used token pays again", err == nil && testkit.Result(again) == "accepted", false)
}

func (before *baseline) argumentsOf(approvalID string) string {
	shown, err := before.As(before.approver).ApprovalArguments(before.T.Context(), approvalID)
	if err != nil {
		return ""
	}
	return string(shown.Arguments)
}

// recoverAndCheck runs the recovery that a refused start recommends, as carelessly as an operator could, and checks
// that the server is safe and works.
func (before *baseline) recoverAndCheck() {
	answer, refusal, err := before.TryCLI("", "recover", "--data", before.Data, "--json")
	if err != nil {
		testkit.Contains(before.T, refusal, "nothing of the log is left")
		answer = before.CLI("recover", "--data", before.Data, "--json", "--force")
	}
	report := testkit.Decode[recovery.Report](answer)
	before.Restart()
	if !report.LogIsWhole {
		before.CLI("key", "confirm", "--all")
		before.CLI("unfreeze", report.FreezeID)
	}
	before.Restart()
	before.checkNothingUndone()
	before.Apply(testkit.BasePolicy)
	verifier := client.NewVerifier(before.URL)
	decision := testbed.Must(before.As(before.NewBot()).Ask(before.T.Context(), testkit.Intent("new", "new", "search")))
	testbed.Must(verifier.Verify(before.T.Context(), decision.Permit, "search", []byte("{}")))
	testkit.Contains(before.T, before.CLI("log", "verify"), "intact")
}

// checkClickHouse waits until ClickHouse answers. Queries may fail for a while, but must never give a wrong count.
func (before *baseline) checkClickHouse() {
	testbed.Eventually(before.T, "ClickHouse answers", func() bool {
		count, _, err := before.TryCLI("", "query",
			"SELECT count() FROM tool_calls WHERE run_id = 'full' AND decision = 'allow'", "--format", "TSV")
		if err == nil {
			testkit.Equal(before.T, "calls in ClickHouse", count, fmt.Sprintln(damageLimit))
		}
		return err == nil
	})
}

// dataFiles lists a data folder's non-empty files in three groups: the log's stream, the ClickHouse engine and the
// rest. Trials pick a group first, since the engine alone has hundreds of files.
func dataFiles(t *testing.T, folder string) (log, engine, rest []string) {
	testbed.Check(t, fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || !entry.Type().IsRegular() || testbed.Must(entry.Info()).Size() == 0:
		case strings.Contains(path, "/REMIT_LOG/"):
			log = append(log, path)
		case strings.HasPrefix(path, "clickhouse/"):
			engine = append(engine, path)
		default:
			rest = append(rest, path)
		}
		return err
	}))
	return log, engine, rest
}

// copyData copies a data folder without the socket that a crash leaves behind, which cannot be copied.
func copyData(t *testing.T, from, to string, withEngine bool) {
	tarFile := filepath.Join(t.TempDir(), "data.tar")
	leftOut := []string{"--exclude=./run"}
	if !withEngine {
		leftOut = append(leftOut, "--exclude=./clickhouse")
	}
	runTar(t, append(leftOut, "-cf", tarFile, "-C", from, ".")...)
	runTar(t, "-xf", tarFile, "-C", to)
}

// Each trial damages one file of a data folder. Remit must then either start with nothing lost, or refuse to start and
// name a safe way to recover.
func TestDiskFaultsEndInAFullRecoveryOrAClearRefusal(t *testing.T) {
	testbed.OnlyWithAll(t, "injects faults, which is slow")
	f := testkit.StartSpending(t)
	before := recordBaseline(f)
	folders := map[string]string{"crash": t.TempDir(), "stop": t.TempDir()}
	f.Kill()
	copyData(t, f.Data, folders["crash"], true)
	f.Restart()
	before.checkClickHouse()
	testbed.Check(t, f.Stop())
	copyData(t, f.Data, folders["stop"], true)

	for trial := range *damageTrials {
		random := rand.New(rand.NewPCG(*damageSeed, uint64(trial)))
		end := []string{"crash", "stop"}[random.IntN(2)]
		corruption := corruptions[random.IntN(len(corruptions))]
		log, engine, rest := dataFiles(t, folders[end])
		files := [][]string{log, log, rest, rest, rest, rest, rest, engine}[trial%8]
		path := files[random.IntN(len(files))]
		content := testbed.Must(os.ReadFile(filepath.Join(folders[end], path)))
		at := random.IntN(len(content))
		inEngine := strings.HasPrefix(path, "clickhouse/")

		t.Run(fmt.Sprint(trial, " ", end, " ", corruption.name, " ", strings.ReplaceAll(path, "/", " "), " at ", at), func(t *testing.T) {
			remit := testkit.NewServer(t, f.Env...)
			if !inEngine {
				remit.Env = append([]string{testkit.NoEngine}, f.Env...)
			}
			copyData(t, folders[end], remit.Data, inEngine)
			if damaged := corruption.do(content, at); damaged == nil {
				testbed.Check(t, os.Remove(filepath.Join(remit.Data, path)))
			} else {
				testbed.Check(t, os.WriteFile(filepath.Join(remit.Data, path), damaged, 0o600))
			}

			after := before.on(remit)
			err := remit.Start()
			switch output := fmt.Sprint(err); {
			case err == nil:
				after.checkIntact()
				if inEngine {
					after.checkClickHouse()
				}
			case !strings.Contains(output, "it ended (exit status 1)"):
				t.Fatal(output)
			case strings.Contains(output, "remit recover"):
				t.Log("refused until it was recovered")
				after.recoverAndCheck()
			default:
				t.Log("refused: ", output)
				testkit.Contains(t, output, filepath.Base(path))
			}
		})
	}
}
