package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
)

// storedFolder has a folder for each version that wrote one. None is ever changed or removed.
const storedFolder = "testdata/stored"

// The files in each. The earliest have no backup.
const (
	storedData     = "data.tar.gz"
	storedBackup   = "backup.zip"
	storedExport   = "log.jsonl"
	storedExpected = "expected.json"
)

// longest is the longest lifetime that Remit takes.
const longest = "3660d"

// nowhere is an address that nothing can listen on.
const nowhere = "http://127.0.0.1:0"

// remembering are the settings under which nothing stored is forgotten.
var remembering = []string{
	"REMIT_RETRY_WINDOW=" + longest, "REMIT_HOLD_GRACE=" + longest, "REMIT_RUN_IDLE=" + longest,
	"REMIT_NOTES_LIFETIME=" + longest, "REMIT_PAYMENT_MEMORY=" + longest,
}

// expectation is what a stored data folder holds, as the version that wrote it saw it. It may gain optional fields.
type expectation struct {
	// LastsUntil is shortly before the longest lifetimes end. From then on only Permanent and the log can be checked.
	LastsUntil time.Time `json:"lasts_until"`
	LogKey     string    `json:"log_key"`
	// Secrets has those of the keys root, agent, revoked, buyer and merchant.
	Secrets map[string]string `json:"secrets"`
	// UsedToken and GoodToken are for the merchant direct, in the task restock.
	UsedToken string `json:"used_token"`
	GoodToken string `json:"good_token"`
	// Statement is a bank's, and has been imported.
	Statement string `json:"statement"`

	Permanent []exchange `json:"permanent"`
	Views     []view     `json:"views"`
	Lasting   []exchange `json:"lasting"`
}

// exchange is a request that can be repeated, and its answer.
type exchange struct {
	Key     string          `json:"key"`
	Request string          `json:"request"`
	Body    string          `json:"body,omitempty"`
	Status  int             `json:"status"`
	Answer  json.RawMessage `json:"answer"`
}

type view struct {
	Query string            `json:"query"`
	Rows  []json.RawMessage `json:"rows"`
}

func TestEveryStoredDataFolderOpensWhole(t *testing.T) {
	t.Parallel()
	eachStoredOpensWhole(t, storedData, func(w *world, file string) { tar(w.t, "-xzf", file, "-C", w.Data) })
}

func TestEveryStoredBackupRestoresWhole(t *testing.T) {
	t.Parallel()
	eachStoredOpensWhole(t, storedBackup, func(w *world, file string) {
		w.cli("restore", must(filepath.Abs(file)), "--data", w.Data, "--nothing-lost")
	})
}

// eachStoredOpensWhole fills a data folder from each stored file of this name, and checks all that its version saw in it.
func eachStoredOpensWhole(t *testing.T, name string, fill func(w *world, file string)) {
	files := must(filepath.Glob(filepath.Join(storedFolder, "*", name)))
	equal(t, "there is one", len(files) > 0, true)
	for _, file := range files {
		folder := filepath.Dir(file)
		t.Run(filepath.Base(folder), func(t *testing.T) {
			t.Parallel()
			want := decode[expectation](string(must(os.ReadFile(filepath.Join(folder, storedExpected)))))
			w := stopped(t, append([]string{"REMIT_STRIPE_API_URL=" + nowhere}, remembering...)...)
			fill(w, file)
			w.restart()
			equal(t, "the root key", w.RootKey, want.Secrets["root"])
			w.answersAsStored(want.Secrets, want.Permanent)
			if time.Now().Before(want.LastsUntil) {
				w.showsAsStored(want.Views)
				w.answersAsStored(want.Secrets, want.Lasting)
				w.goesOnFrom(want)
			}
			w.restart()
			w.extendsLog(filepath.Join(folder, storedExport), want.LogKey)
		})
	}
}

func tar(t *testing.T, args ...string) {
	t.Helper()
	if output, err := exec.CommandContext(t.Context(), "tar", args...).CombinedOutput(); err != nil {
		t.Fatalf("tar %q: %v: %s", args, err, output)
	}
}

func (w *world) answersAsStored(secrets map[string]string, exchanges []exchange) {
	for _, stored := range exchanges {
		response, answer := w.send(secrets[stored.Key], stored.Request, stored.Body)
		equal(w.t, stored.Request, response.StatusCode, stored.Status)
		w.saysAll(stored.Request, json.RawMessage(answer), stored.Answer)
	}
}

func (w *world) showsAsStored(views []view) {
	for _, stored := range views {
		w.saysAll(stored.Query, must(json.Marshal(w.rows(stored.Query))), must(json.Marshal(stored.Rows)))
	}
}

func (w *world) rows(query string) (rows []json.RawMessage) {
	for line := range strings.Lines(w.cli("query", query, "--format", "JSONEachRow")) {
		rows = append(rows, json.RawMessage(line))
	}
	return rows
}

// saysAll holds an answer against a stored one. A later version may add fields, and change nothing else.
func (w *world) saysAll(what string, got, stored json.RawMessage) {
	exactly := func(text json.RawMessage) (value any) {
		decoder := json.NewDecoder(strings.NewReader(string(text)))
		decoder.UseNumber()
		equal(w.t, what+" is JSON", decoder.Decode(&value), nil)
		return value
	}
	for _, difference := range lost("", exactly(got), exactly(stored)) {
		w.t.Errorf("%s: %s", what, difference)
	}
}

func lost(path string, got, stored any) (differences []string) {
	gotFields, isObject := got.(map[string]any)
	gotItems, isList := got.([]any)
	if fields, ok := stored.(map[string]any); ok && isObject {
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			differences = append(differences, lost(path+"."+name, gotFields[name], fields[name])...)
		}
	} else if items, ok := stored.([]any); ok && isList && len(items) == len(gotItems) {
		for i := range items {
			differences = append(differences, lost(fmt.Sprintf("%s[%d]", path, i), gotItems[i], items[i])...)
		}
	} else if isObject || isList || got != stored {
		differences = append(differences, fmt.Sprintf("%s is %.500s; it was %.500s", path, must(json.Marshal(got)), must(json.Marshal(stored))))
	}
	return differences
}

// goesOnFrom makes new decisions, each of which rests on something stored.
func (w *world) goesOnFrom(stored expectation) {
	t, ctx := w.t, w.t.Context()
	holder := func(name string) *api.NewKey { return &api.NewKey{Secret: stored.Secrets[name]} }
	agent, verifier := w.as(holder("agent")), client.NewVerifier(w.URL)
	ask := func(id, tool string) *api.Decision { return must(agent.Ask(ctx, intent(id, "run", tool))) }

	must(verifier.Verify(ctx, ask("new", "search").Permit, "search", nil))
	equal(t, "the last call that a sliding window has room for, and the next", verdict(ask("last", "scarce"))+" "+verdict(ask("past", "scarce")), "allow limit_reached")
	equal(t, "a frozen tool", ask("cold", "frozen").Reason, api.ReasonFrozen)
	equal(t, "a known id with other content", w.status(stored.Secrets["agent"], "POST /v1/intents", `{"intent_id":"done","run_id":"run","tool":"note"}`), http.StatusConflict)
	equal(t, "a revoked key", w.status(stored.Secrets["revoked"], "POST /v1/intents", `{"intent_id":"x","run_id":"run","tool":"search"}`), http.StatusUnauthorized)
	must(agent.Complete(ctx, "open", api.Completion{Outcome: api.OutcomeSuccess, CostUSD: new(api.Dollar)}))
	equal(t, "a call that was open", w.sql("SELECT outcome, cost_usd FROM tool_calls WHERE intent_id = 'open'"), "success,1")

	s := &shop{world: w, buyer: holder("buyer"), merchant: holder("merchant")}
	s.serial.Store(1000) // past the stored ids
	restock, used, good := errand{s, "restock", "EUR"}, &api.Decision{Token: stored.UsedToken}, &api.Decision{Token: stored.GoodToken}
	restock.stands("open 300 60")
	equal(t, "a used token", result(restock.redeem(used, 1, "another")), "already_used")
	must(verifier.VerifyToken(ctx, good.Token, client.Charge{MerchantID: "direct", AmountMinor: 250, Currency: "EUR"}))
	redeemed := restock.redeem(good, 250, "new")
	equal(t, "a good token, twice", result(redeemed)+" "+result(restock.redeem(good, 1, "newer")), "accepted already_used")
	equal(t, "its charge", restock.post(api.Settlement{Nonce: redeemed.Nonce, AmountMinor: 250}), "1 0 1 0")
	equal(t, "more than the task has left, and just that", restock.ask("direct", 691)+" "+restock.ask("direct", 690), "task_budget_exceeded allow")
	equal(t, "a statement that was imported", s.importFile(stored.Statement), "0 2 0 0")
	equal(t, "transfers that were in no file", strings.Count(w.cli("transfers", "export"), "<EndToEndId>"), 1)

	disputed := errand{s, "disputed", "EUR"}
	equal(t, "a task with an exception", disputed.ask("direct", 1), "frozen")
	must(w.root().ResolveException(ctx, disputed.exceptions()[0].ExceptionID, "Refunded"))
	equal(t, "once that is resolved", disputed.ask("direct", 1), "allow")

	inForce := must(w.root().Policy(ctx)).Policy
	equal(t, "changes when the stored policy is applied", len(must(w.root().ApplyPolicy(ctx, inForce, client.ApplyOptions{})).Changes), 0)
}

// extendsLog checks that the live log and a stored export both verify, and that the one begins with the other's commits.
func (w *world) extendsLog(export, key string) {
	contains(w.t, w.cli("log", "verify", export, "--key", key), "The log is intact")
	contains(w.t, w.cli("log", "verify", "--key", key), "The log is intact")
	stored, live := commitsOf(string(must(os.ReadFile(export)))), commitsOf(w.cli("log", "export"))
	if len(stored) == 0 || len(live) < len(stored) {
		w.t.Fatalf("the log has %d commits, and the stored export %d", len(live), len(stored))
	}
	for i, commit := range stored {
		if live[i] != commit {
			w.t.Fatalf("commit %d is %s; it was %s", i+1, live[i], commit)
		}
	}
}

func commitsOf(export string) (commits []string) {
	for line := range strings.Lines(export) {
		if commit := decode[struct{ Commit json.RawMessage }](line).Commit; commit != nil {
			commits = append(commits, string(commit))
		}
	}
	return commits
}
