package e2e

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
	"github.com/remit-gateway/remit/internal/app/recovery"
	"github.com/remit-gateway/remit/internal/testbed"
)

var (
	damageTrials = flag.Int("damage", 40, "how many damaged data folders are tried")
	damageSeed   = flag.Uint64("damage-seed", 1, "the seed of the files, and of the damage to each")
)

// harms are the ways in which a file is damaged. Each is given a place in it, and returns nil to have it removed.
var harms = []struct {
	name string
	do   func(content []byte, at int) []byte
}{
	{"flip", func(content []byte, at int) []byte { content[at] ^= 1 << (at % 8); return content }},
	{"cut", func(content []byte, at int) []byte { return content[:at] }},
	{"zero", func(content []byte, at int) []byte {
		const sector = 512
		at -= at % sector
		clear(content[at:min(at+sector, len(content))])
		return content
	}},
	{"remove", func([]byte, int) []byte { return nil }},
}

// answered is what a Remit had said before its files were damaged.
type answered struct {
	errand
	revoked, approver    *api.NewKey
	usedToken, openToken *api.Decision
	// These approvals wait, so their arguments are in the payload store.
	kept, erased string
	keys         *api.JWKS
	checkpoint   string
}

const damageLimit = 5

func answerSome(s *shop) *answered {
	s.change("\nroles: [{name: buyer, scopes: [spend:request]}]", fmt.Sprintf("%s\nlimits: [{name: cap, per: [run], max_calls: %d}]", guardedTool, damageLimit))
	a, ctx := &answered{errand: s.open("EUR", 1000), revoked: s.key(api.Grant{Tenant: "acme", Role: "buyer"})}, s.t.Context()
	a.approver = s.key(api.Grant{Tenant: "acme", User: "ann", Scopes: []string{"approval:decide"}})
	waiting := func(run string) (approvalID string) {
		asked := intent(run, run, "guarded")
		asked.Arguments = fmt.Appendf(nil, `{"run":%q}`, run)
		return must(s.as(s.buyer).Ask(ctx, asked)).ApprovalID
	}
	a.usedToken, a.openToken, a.erased = a.token("direct", 100), a.token("direct", 200), waiting("erased")
	a.keys = must(s.root().RotateSigningKey(ctx))
	s.restart() // so that a crash leaves snapshots and indexes that are behind
	for i := range damageLimit {
		must(s.as(s.buyer).Ask(ctx, intent(i, "full", "free")))
	}
	a.kept = waiting("kept")
	must(s.root().Erase(ctx, api.Erasure{RunID: "erased"}))
	a.countsRight()
	a.checkpoint = saved(s.t, s.cli("log", "checkpoint"))
	must(s.root().RevokeKey(ctx, a.revoked.KeyID))
	equal(s.t, "the token", result(a.redeem(a.usedToken, 100, "first")), "accepted")
	return a
}

// on returns the same answers, to be held against another Remit.
func (a *answered) on(w *world) *answered {
	again := *a
	again.shop = &shop{world: w, buyer: a.buyer, merchant: a.merchant}
	return &again
}

// stillHolds checks that all is as it was.
func (a *answered) stillHolds() {
	t, ctx := a.t, a.t.Context()
	a.nothingIsUndone()
	equal(t, "a call past the limit", verdict(must(a.as(a.buyer).Ask(ctx, intent("over", "full", "free")))), "limit_reached")
	equal(t, "the open token", result(a.redeem(a.openToken, 200, "first")), "accepted")
	equal(t, "the payload", a.argumentsOf(a.kept), `{"run":"kept"}`)
	verifier := client.NewOfflineVerifier(*a.keys)
	must(verifier.Verify(ctx, must(a.as(a.buyer).Ask(ctx, intent("new", "new", "free"))).Permit, "free", []byte("{}")))
	contains(t, a.cli("log", "verify", "--checkpoint", a.checkpoint), "intact")
}

// nothingIsUndone checks what must hold even after a loss.
func (a *answered) nothingIsUndone() {
	equal(a.t, "the revoked key", a.status(a.revoked.Secret, "GET /v1/me", ""), http.StatusUnauthorized)
	equal(a.t, "the erased payload", a.argumentsOf(a.erased), "")
	again, err := a.as(a.merchant).Redeem(a.t.Context(), api.RedemptionRequest{Token: a.usedToken.Token, MerchantID: "direct", AmountMinor: 100, Currency: "EUR", UseID: "second"})
	equal(a.t, "the used token pays again", err == nil && result(again) == "accepted", false)
}

func (a *answered) argumentsOf(approvalID string) string {
	shown, err := a.as(a.approver).ApprovalArguments(a.t.Context(), approvalID)
	if err != nil {
		return ""
	}
	return string(shown.Arguments)
}

// goesOnAfterRecovery takes the way on that a refusal names, with as little care as an operator could.
func (a *answered) goesOnAfterRecovery() {
	answer, refusal, err := a.try("", "recover", "--data", a.Data, "--json")
	if err != nil {
		contains(a.t, refusal, "nothing of the log is left")
		answer = a.cli("recover", "--data", a.Data, "--json", "--force")
	}
	report := decode[recovery.Report](answer)
	a.restart()
	if !report.LogIsWhole {
		a.cli("key", "confirm", "--all")
		a.cli("unfreeze", report.FreezeID)
	}
	a.restart()
	a.nothingIsUndone()
	a.apply(basePolicy)
	verifier := client.NewVerifier(a.URL)
	decision := must(a.as(a.bot()).Ask(a.t.Context(), intent("new", "new", "search")))
	must(verifier.Verify(a.t.Context(), decision.Permit, "search", []byte("{}")))
	contains(a.t, a.cli("log", "verify"), "intact")
}

// countsRight lets queries fail for a while, and never give a wrong answer.
func (a *answered) countsRight() {
	testbed.Eventually(a.t, "ClickHouse answers", func() bool {
		count, _, err := a.try("", "query", "SELECT count() FROM tool_calls WHERE run_id = 'full' AND decision = 'allow'", "--format", "TSV")
		if err == nil {
			equal(a.t, "calls in ClickHouse", count, fmt.Sprintln(damageLimit))
		}
		return err == nil
	})
}

// filesOf lists the files that have something in them, apart for the log's stream, the engine and the rest,
// since the engine alone has hundreds.
func filesOf(folder string) (log, engine, rest []string) {
	must(0, fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || !entry.Type().IsRegular() || must(entry.Info()).Size() == 0:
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

// copyData leaves out the socket, which a crash leaves behind and which cannot be copied.
func copyData(t *testing.T, from, to string, withEngine bool) {
	tarFile, leftOut := filepath.Join(t.TempDir(), "data.tar"), []string{"--exclude=./run"}
	if !withEngine {
		leftOut = append(leftOut, "--exclude=./clickhouse")
	}
	tar(t, append(leftOut, "-cf", tarFile, "-C", from, ".")...)
	tar(t, "-xf", tarFile, "-C", to)
}

// Each trial damages one file of a data folder. Remit must then be all that it was, or refuse to start and name a way on that is safe.
func TestFaultsOfTheDiskEndInAFullRecoveryOrAClearRefusal(t *testing.T) {
	s := startShop(t)
	before := answerSome(s)
	folders := map[string]string{"crash": t.TempDir(), "stop": t.TempDir()}
	s.Kill()
	copyData(t, s.Data, folders["crash"], true)
	s.restart()
	before.countsRight()
	succeeds(t, s.Stop())
	copyData(t, s.Data, folders["stop"], true)

	for trial := range *damageTrials {
		random := rand.New(rand.NewPCG(*damageSeed, uint64(trial)))
		end, harm := []string{"crash", "stop"}[random.IntN(2)], harms[random.IntN(len(harms))]
		log, engine, rest := filesOf(folders[end])
		files := [][]string{log, log, rest, rest, rest, rest, rest, engine}[trial%8]
		path := files[random.IntN(len(files))]
		content := must(os.ReadFile(filepath.Join(folders[end], path)))
		at, inEngine := random.IntN(len(content)), strings.HasPrefix(path, "clickhouse/")

		t.Run(fmt.Sprint(trial, " ", end, " ", harm.name, " ", strings.ReplaceAll(path, "/", " "), " at ", at), func(t *testing.T) {
			w := stopped(t, s.Env...)
			if !inEngine {
				w.Env = append([]string{noEngine}, s.Env...)
			}
			copyData(t, folders[end], w.Data, inEngine)
			if damaged := harm.do(content, at); damaged == nil {
				succeeds(t, os.Remove(filepath.Join(w.Data, path)))
			} else {
				succeeds(t, os.WriteFile(filepath.Join(w.Data, path), damaged, 0o600))
			}

			after, err := before.on(w), w.Start()
			switch said := fmt.Sprint(err); {
			case err == nil:
				after.stillHolds()
				if inEngine {
					after.countsRight()
				}
			case !strings.Contains(said, "it ended (exit status 1)"):
				t.Fatal(said)
			case strings.Contains(said, "remit recover"):
				t.Log("refused until it was recovered")
				after.goesOnAfterRecovery()
			default:
				t.Log("refused: ", said)
				contains(t, said, filepath.Base(path))
			}
		})
	}
}
