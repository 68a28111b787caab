package e2e

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

var writeStored = flag.String("write-stored", "", "have TestWriteAStoredDataFolder add one of this name to "+storedFolder)

// Run it whenever what is stored changes: go test ./e2e -run TestWriteAStoredDataFolder -write-stored NAME
func TestWriteAStoredDataFolder(t *testing.T) {
	if *writeStored == "" {
		t.Skip("-write-stored is not given")
	}
	folder := filepath.Join(storedFolder, *writeStored)
	if _, err := os.Stat(folder); err == nil {
		t.Fatalf("%s exists, and a stored folder is never written again", folder)
	}
	s := startStory(t)
	s.play()
	s.expect()
	export := s.cli("log", "export")
	for _, data := range events.Types() {
		if !strings.Contains(export, `"type":"`+data.Type()+`"`) {
			t.Logf("the story has no %s", data.Type())
		}
	}
	s.checkLog()
	if equal(t, "stop", s.Stop(), nil); t.Failed() {
		return
	}
	if err := errors.Join(
		os.MkdirAll(folder, 0o755),
		os.WriteFile(filepath.Join(folder, storedExport), []byte(export), 0o644),
		os.WriteFile(filepath.Join(folder, storedExpected), append(must(json.MarshalIndent(s.expected, "", " ")), '\n'), 0o644),
	); err != nil {
		t.Fatal(err)
	}
	tar(t, "-czf", filepath.Join(folder, storedData), "--owner=0", "--group=0", "--numeric-owner", "-C", s.Data, "admin.key", "keys", "nats", "watermarks", "revocations")
	s.cli("backup", must(filepath.Abs(filepath.Join(folder, storedBackup))), "--data", s.Data)
}

var freezeReason = regexp.MustCompile(`,"reason":"[^"]*"`)

// expect notes what Remit says now of all that does not lapse. That leaves out most of the tenant globex, and what no
// setting keeps for long: a freeze's reason, and an approval other than as its row.
func (s *story) expect() {
	ctx, want := s.t.Context(), &s.expected
	want.LastsUntil, want.LogKey = time.Now().UTC().AddDate(10, 0, 0).Truncate(time.Hour), must(s.root().LogKey(ctx)).VerifierKey
	want.Secrets["root"], want.Secrets["agent"] = s.RootKey, s.office.agent.Secret
	want.Secrets["buyer"], want.Secrets["merchant"] = s.buyer.Secret, s.merchant.Secret

	for _, path := range []string{"/v1/policy", "/v1/policy?version=2", "/v1/keys", "/.well-known/jwks.json"} {
		want.Permanent = append(want.Permanent, s.exchange("root", "GET "+path, "", http.StatusOK))
	}

	end := s.sql("SELECT max(position) FROM events")
	for _, query := range []string{
		"SELECT type, count() AS events FROM events WHERE position <= " + end + " GROUP BY type ORDER BY type",
		"SELECT * FROM admin_actions WHERE position <= " + end + " ORDER BY position, action, data",
		"SELECT * FROM calls WHERE tenant = 'acme' ORDER BY call_id",
		"SELECT * FROM runs WHERE tenant = 'acme' ORDER BY run_id",
		"SELECT * FROM cost_daily WHERE tenant = 'acme' ORDER BY ALL",
		"SELECT * FROM approvals WHERE tenant = 'acme' ORDER BY approval_id",
		"SELECT call_id, intent_id, tool FROM tool_calls WHERE tenant = 'globex' ORDER BY call_id",
		"SELECT approval_id, tool, requested_at FROM approvals WHERE tenant = 'globex' ORDER BY approval_id",
		"SELECT * FROM payments ORDER BY nonce",
		"SELECT * FROM settlements ORDER BY settlement_id",
		"SELECT * FROM exceptions ORDER BY exception_id",
		"SELECT * FROM keys ORDER BY key_id",
		"SELECT * FROM failed_deliveries WHERE tenant != 'globex' ORDER BY ALL",
	} {
		rows := s.rows(query)
		equal(s.t, query+" has rows", len(rows) > 0, true)
		want.Views = append(want.Views, view{query, rows})
	}

	note := func(key, request, body string, status int) {
		want.Lasting = append(want.Lasting, s.exchange(key, request, body, status))
	}
	note("root", "GET /v1/freezes", "", http.StatusOK)
	want.Lasting[0].Answer = freezeReason.ReplaceAll(want.Lasting[0].Answer, nil)
	for _, path := range []string{
		"/v1/budgets?tenant=acme", "/v1/budgets?tenant=acme&run_id=run", "/v1/runs/run?tenant=acme",
		"/v1/tasks", "/v1/spend-tokens", "/v1/transfers", "/v1/exceptions",
	} {
		note("root", "GET "+path, "", http.StatusOK)
	}
	for _, id := range []string{"done", "open", "denied", "edited", "rejected", "reduced"} {
		note("agent", "GET /v1/intents/"+id, "", http.StatusOK)
	}
	payload := func(id string) string {
		return "GET /v1/payloads/" + s.sql("SELECT call_id FROM calls WHERE intent_id = '"+id+"'")
	}
	for _, id := range []string{"retained", "redacted", "encrypted"} {
		note("root", payload(id), "", http.StatusOK)
	}
	note("root", payload("erased"), "", http.StatusNotFound)

	// Retries, which must be known as such by their digests.
	note("agent", "POST /v1/intents", string(must(json.Marshal(s.finished))), http.StatusOK)
	note("buyer", "POST /v1/spend-tokens", string(must(json.Marshal(s.purchase))), http.StatusOK)
	use := api.RedemptionRequest{Token: want.UsedToken, MerchantID: "direct", AmountMinor: 60, Currency: "EUR", UseID: "order"}
	note("merchant", "POST /v1/redemptions", string(must(json.Marshal(use))), http.StatusOK)
}

func (s *story) exchange(key, request, body string, status int) exchange {
	response, answer := s.send(s.expected.Secrets[key], request, body)
	equal(s.t, request+", which says "+answer[:min(len(answer), 200)], response.StatusCode, status)
	if status != http.StatusOK { // a problem's wording may change
		answer = fmt.Sprintf(`{"code":%q}`, decode[api.Problem](answer).Code)
	}
	return exchange{key, request, body, status, json.RawMessage(answer)}
}
