package durability_test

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
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// storedFolder has a subfolder for each version that changed what is stored. None of them is ever changed or removed.
var storedFolder = testbed.Path("e2e/testdata/stored")

// These are the files in each subfolder. The earliest subfolders have no backup.
const (
	storedData     = "data.tar.gz"
	storedBackup   = "backup.zip"
	storedExport   = "log.jsonl"
	storedExpected = "expected.json"
)

// maxLifetime is the longest lifetime that Remit accepts in a setting or a policy.
const maxLifetime = "3660d"

// unreachableURL is an address that nothing can listen on.
const unreachableURL = "http://127.0.0.1:0"

// retainEverything has the settings under which nothing stored expires.
var retainEverything = []string{
	"REMIT_RETRY_WINDOW=" + maxLifetime, "REMIT_HOLD_GRACE=" + maxLifetime, "REMIT_RUN_IDLE=" + maxLifetime,
	"REMIT_NOTES_LIFETIME=" + maxLifetime, "REMIT_PAYMENT_MEMORY=" + maxLifetime, "REMIT_MEMO_LIFETIME=" + maxLifetime,
}

// expectation is what a stored data folder holds, as the version that wrote it reported. It may gain optional fields.
type expectation struct {
	// ValidUntil is shortly before the longest lifetimes end. After it, only Permanent and the log can be checked.
	ValidUntil time.Time `json:"lasts_until"`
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
	Expiring  []exchange `json:"lasting"`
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

func TestEveryStoredDataFolderOpensIntact(t *testing.T) {
	t.Parallel()
	checkStoredVersions(t, storedData, func(s *testkit.Server, file string) { runTar(s.T, "-xzf", file, "-C", s.Data) })
}

func TestEveryStoredBackupRestoresIntact(t *testing.T) {
	t.Parallel()
	checkStoredVersions(t, storedBackup, func(s *testkit.Server, file string) {
		s.CLI("restore", file, "--data", s.Data, "--nothing-lost")
	})
}

// checkStoredVersions fills a data folder from each stored file of this name, and checks that the server reports
// everything that the file's own version did.
func checkStoredVersions(t *testing.T, name string, fill func(s *testkit.Server, file string)) {
	files := testbed.Must(filepath.Glob(filepath.Join(storedFolder, "*", name)))
	testkit.Equal(t, "there is one", len(files) > 0, true)
	for _, file := range files {
		folder := filepath.Dir(file)
		t.Run(filepath.Base(folder), func(t *testing.T) {
			t.Parallel()
			want := testkit.Decode[expectation](string(testbed.Must(os.ReadFile(filepath.Join(folder, storedExpected)))))
			s := testkit.NewServer(t, append([]string{"REMIT_STRIPE_API_URL=" + unreachableURL}, retainEverything...)...)
			fill(s, file)
			s.Restart()
			testkit.Equal(t, "the root key", s.RootKey, want.Secrets["root"])
			checkStoredResponses(s, want.Secrets, want.Permanent)
			if time.Now().Before(want.ValidUntil) {
				checkStoredViews(s, want.Views)
				checkStoredResponses(s, want.Secrets, want.Expiring)
				checkNewDecisions(s, want)
			}
			s.Restart()
			checkExtendsLog(s, filepath.Join(folder, storedExport), want.LogKey)
		})
	}
}

// runTar runs tar, and fails the test if it does.
func runTar(t *testing.T, args ...string) {
	t.Helper()
	if output, err := exec.CommandContext(t.Context(), "tar", args...).CombinedOutput(); err != nil {
		t.Fatalf("tar %q: %v: %s", args, err, output)
	}
}

func checkStoredResponses(s *testkit.Server, secrets map[string]string, exchanges []exchange) {
	for _, stored := range exchanges {
		response, answer := s.Send(secrets[stored.Key], stored.Request, stored.Body)
		testkit.Equal(s.T, stored.Request, response.StatusCode, stored.Status)
		got, want := json.RawMessage(answer), stored.Answer
		if stored.Request == "GET /v1/keys" {
			got, want = keysWithoutExpiry(got), keysWithoutExpiry(want)
		}
		checkCompatible(s, stored.Request, got, want)
	}
}

// keysWithoutExpiry returns the keys that stay in the list for good. The others are compared in the view keys.
func keysWithoutExpiry(list json.RawMessage) json.RawMessage {
	keys := testkit.Decode[struct{ Items []map[string]json.RawMessage }](string(list)).Items
	return testbed.Must(json.Marshal(slices.DeleteFunc(keys, func(key map[string]json.RawMessage) bool { return key["expires_at"] != nil })))
}

func checkStoredViews(s *testkit.Server, views []view) {
	for _, stored := range views {
		checkCompatible(s, stored.Query, testbed.Must(json.Marshal(queryRows(s, stored.Query))), testbed.Must(json.Marshal(stored.Rows)))
	}
}

func queryRows(s *testkit.Server, query string) (queryRows []json.RawMessage) {
	for line := range strings.Lines(s.CLI("query", query, "--format", "JSONEachRow")) {
		queryRows = append(queryRows, json.RawMessage(line))
	}
	return queryRows
}

// checkCompatible compares a response with a stored one. A later version may add fields, and must change nothing else.
func checkCompatible(s *testkit.Server, what string, got, stored json.RawMessage) {
	exactly := func(text json.RawMessage) (value any) {
		decoder := json.NewDecoder(strings.NewReader(string(text)))
		decoder.UseNumber()
		testkit.Equal(s.T, what+" is JSON", decoder.Decode(&value), nil)
		return value
	}
	for _, difference := range changedFields("", exactly(got), exactly(stored)) {
		s.T.Errorf("%s: %s", what, difference)
	}
}

// changedFields describes each value in stored that got lacks or has changed.
func changedFields(path string, got, stored any) (differences []string) {
	gotFields, isObject := got.(map[string]any)
	gotItems, isList := got.([]any)
	fields, wasObject := stored.(map[string]any)
	items, wasList := stored.([]any)
	switch {
	case wasObject && isObject:
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			differences = append(differences, changedFields(path+"."+name, gotFields[name], fields[name])...)
		}
	case wasList && isList && len(items) == len(gotItems):
		for i := range items {
			differences = append(differences, changedFields(fmt.Sprintf("%s[%d]", path, i), gotItems[i], items[i])...)
		}
	case isObject || isList || got != stored:
		differences = append(differences,
			fmt.Sprintf("%s is %.500s; it was %.500s", path, testbed.Must(json.Marshal(got)), testbed.Must(json.Marshal(stored))))
	}
	return differences
}

// checkNewDecisions makes new decisions, each of which depends on something stored.
func checkNewDecisions(remit *testkit.Server, stored expectation) {
	t := remit.T
	ctx := remit.T.Context()
	holder := func(name string) *api.NewKey { return &api.NewKey{Secret: stored.Secrets[name]} }
	agent := remit.As(holder("agent"))
	verifier := client.NewVerifier(remit.URL)
	ask := func(id, tool string) *api.Decision {
		return testbed.Must(agent.Ask(ctx, testkit.Intent(id, "run", tool)))
	}

	testbed.Must(verifier.Verify(ctx, ask("new", "search").Permit, "search", nil))
	testkit.Equal(t, "the last call that a sliding window has room for, and the next",
		testkit.Verdict(ask("last", "scarce"))+" "+testkit.Verdict(ask("past", "scarce")), "allow limit_reached")
	testkit.Equal(t, "a frozen tool", ask("cold", "frozen").Reason, api.ReasonFrozen)
	testkit.Equal(t, "a known id with other content",
		remit.Status(stored.Secrets["agent"], "POST /v1/intents", `{"intent_id":"done","run_id":"run","tool":"note"}`), http.StatusConflict)
	testkit.Equal(t, "a revoked key", remit.Status(stored.Secrets["revoked"], "POST /v1/intents",
		`{"intent_id":"x","run_id":"run","tool":"search"}`), http.StatusUnauthorized)
	testbed.Must(agent.Complete(ctx, "open", api.Completion{Outcome: api.OutcomeSuccess, CostUSD: new(api.Dollar)}))
	testkit.Equal(t, "a call that was open", remit.SQL("SELECT outcome, cost_usd FROM tool_calls WHERE intent_id = 'open'"), "success,1")

	f := &testkit.SpendingFixture{Server: remit, Buyer: holder("buyer"), Merchant: holder("merchant")}
	f.LastID.Store(1000) // past the stored ids
	restock := testkit.Task{SpendingFixture: f, ID: "restock", Currency: "EUR"}
	used := &api.Decision{Token: stored.UsedToken}
	good := &api.Decision{Token: stored.GoodToken}
	restock.CheckBalance("open 300 60")
	testkit.Equal(t, "a used token", testkit.Result(restock.Redeem(used, 1, "another")), "already_used")
	testbed.Must(verifier.VerifyToken(ctx, good.Token, client.Charge{MerchantID: "direct", AmountMinor: 250, Currency: "EUR"}))
	redeemed := restock.Redeem(good, 250, "new")
	testkit.Equal(t, "a good token, twice",
		testkit.Result(redeemed)+" "+testkit.Result(restock.Redeem(good, 1, "newer")), "accepted already_used")
	testkit.Equal(t, "its charge", restock.Settle(api.Settlement{Nonce: redeemed.Nonce, AmountMinor: 250}), "1 0 1 0")
	testkit.Equal(t, "more than the task has left, and just that",
		restock.Ask("direct", 691)+" "+restock.Ask("direct", 690), "task_budget_exceeded allow")
	testkit.Equal(t, "a statement that was imported", f.ImportFile(stored.Statement), "0 2 0 0")
	testkit.Equal(t, "transfers that were in no file", strings.Count(remit.CLI("transfers", "export"), "<EndToEndId>"), 1)

	disputed := testkit.Task{SpendingFixture: f, ID: "disputed", Currency: "EUR"}
	testkit.Equal(t, "a task with an exception", disputed.Ask("direct", 1), "frozen")
	testbed.Must(remit.Root().ResolveException(ctx, disputed.Exceptions()[0].ExceptionID, "Refunded"))
	testkit.Equal(t, "once that is resolved", disputed.Ask("direct", 1), "allow")

	inForce := testbed.Must(remit.Root().Policy(ctx)).Policy
	testkit.Equal(t, "changes when the stored policy is applied",
		len(testbed.Must(remit.Root().ApplyPolicy(ctx, inForce, client.ApplyOptions{})).Changes), 0)
}

// checkExtendsLog checks that the live log and a stored export both verify, and that the live log begins with the
// export's commits.
func checkExtendsLog(s *testkit.Server, export, key string) {
	testkit.Contains(s.T, s.CLI("log", "verify", export, "--key", key), "The log is intact")
	testkit.Contains(s.T, s.CLI("log", "verify", "--key", key), "The log is intact")
	stored := commitsOf(string(testbed.Must(os.ReadFile(export))))
	live := commitsOf(s.CLI("log", "export"))
	if len(stored) == 0 || len(live) < len(stored) {
		s.T.Fatalf("the log has %d commits, and the stored export %d", len(live), len(stored))
	}
	for i, commit := range stored {
		if live[i] != commit {
			s.T.Fatalf("commit %d is %s; it was %s", i+1, live[i], commit)
		}
	}
}

func commitsOf(export string) (commits []string) {
	for line := range strings.Lines(export) {
		if commit := testkit.Decode[struct{ Commit json.RawMessage }](line).Commit; commit != nil {
			commits = append(commits, string(commit))
		}
	}
	return commits
}

func TestWhatAnEarlierReleaseHadInItsPolicyStaysBound(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t, testkit.NoEngine, "REMIT_STRIPE_API_URL="+unreachableURL)
	runTar(t, "-xzf", filepath.Join(storedFolder, "log-format-1", storedData), "-C", s.Data)
	s.Restart()
	testkit.Contains(t, s.CLI("bindings"), "REMIT_SECRET_STRIPE", "paid_at")
	editor := s.CreateKey(api.Grant{Scopes: []string{"admin:policy"}})
	stored := string(testbed.Must(s.Root().Policy(t.Context())).Policy)
	testkit.Equal(t, "the stored policy", s.Status(editor.Secret, "PUT /v1/policy", stored), http.StatusOK)
	_, refusal := s.Send(editor.Secret, "PUT /v1/policy", strings.Replace(stored, `"credential":"stripe"`, `"credential":"other"`, 1))
	testkit.Contains(t, refusal, "only the root key", "REMIT_SECRET_OTHER")
}
