package durability_test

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
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

var writeStored = flag.String("write-stored", "", "have TestWriteAStoredDataFolder add one of this name to e2e/testdata/stored")

// Run this test whenever what is stored changes:
//
//	go test ./e2e/durability -run TestWriteAStoredDataFolder -write-stored NAME
func TestWriteAStoredDataFolder(t *testing.T) {
	if *writeStored == "" {
		t.Skip("-write-stored is not given")
	}
	folder := filepath.Join(storedFolder, *writeStored)
	if _, err := os.Stat(folder); err == nil {
		t.Fatalf("%s exists, and a stored folder is never written again", folder)
	}
	s := startScenario(t)
	s.play()
	s.recordExpectations()
	export := s.CLI("log", "export")
	for _, data := range events.Types() {
		if !strings.Contains(export, `"type":"`+data.Type()+`"`) {
			t.Logf("the scenario has no %s", data.Type())
		}
	}
	s.CheckEventSchemas()
	testkit.Equal(t, "stop", s.Stop(), nil)
	if t.Failed() {
		return
	}
	if err := errors.Join(
		os.MkdirAll(folder, 0o755),
		os.WriteFile(filepath.Join(folder, storedExport), []byte(export), 0o644),
		os.WriteFile(filepath.Join(folder, storedExpected), append(testbed.Must(json.MarshalIndent(s.expected, "", " ")), '\n'), 0o644),
	); err != nil {
		t.Fatal(err)
	}
	runTar(t, "-czf", filepath.Join(folder, storedData), "--owner=0", "--group=0",
		"--numeric-owner", "-C", s.Data, "admin.key", "keys", "nats", "watermarks", "revocations")
	s.CLI("backup", filepath.Join(folder, storedBackup), "--data", s.Data)
}

var freezeReason = regexp.MustCompile(`,"reason":"[^"]*"`)

// recordExpectations records the server's responses about everything that does not expire. That leaves out most of the
// tenant globex, and two things that no setting keeps for long: a freeze's reason, and an approval other than its row
// in ClickHouse.
func (s *scenario) recordExpectations() {
	ctx := s.T.Context()
	want := &s.expected
	want.ValidUntil = time.Now().UTC().AddDate(10, 0, 0).Truncate(time.Hour)
	want.LogKey = testbed.Must(s.Root().LogKey(ctx)).VerifierKey
	want.Secrets["root"] = s.RootKey
	want.Secrets["agent"] = s.approvals.Agent.Secret
	want.Secrets["buyer"] = s.Buyer.Secret
	want.Secrets["merchant"] = s.Merchant.Secret

	for _, path := range []string{"/v1/policy", "/v1/policy?version=2", "/v1/keys", "/.well-known/jwks.json", "/v1/closings/" + lastMonth()} {
		want.Permanent = append(want.Permanent, s.exchange("root", "GET "+path, "", http.StatusOK))
	}

	end := s.SQL("SELECT max(position) FROM events")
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
		"SELECT * FROM settlements ORDER BY settlement_id, type",
		"SELECT * FROM bookings ORDER BY position, ordinal, type",
		"SELECT * FROM purchase_costs WHERE period = '" + lastMonth() + "-01' ORDER BY ALL",
		"SELECT * FROM tasks WHERE every != '' ORDER BY task_id",
		"SELECT * FROM exceptions ORDER BY exception_id",
		"SELECT * FROM keys ORDER BY key_id",
		"SELECT * FROM failed_deliveries WHERE tenant != 'globex' ORDER BY ALL",
	} {
		rows := queryRows(s.Server, query)
		testkit.Equal(s.T, query+" has rows", len(rows) > 0, true)
		want.Views = append(want.Views, view{query, rows})
	}

	note := func(key, request, body string, status int) {
		want.Expiring = append(want.Expiring, s.exchange(key, request, body, status))
	}
	note("root", "GET /v1/freezes", "", http.StatusOK)
	want.Expiring[0].Answer = freezeReason.ReplaceAll(want.Expiring[0].Answer, nil)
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
		return "GET /v1/payloads/" + s.SQL("SELECT call_id FROM calls WHERE intent_id = '"+id+"'")
	}
	for _, id := range []string{"retained", "redacted", "encrypted"} {
		note("root", payload(id), "", http.StatusOK)
	}
	note("root", payload("erased"), "", http.StatusNotFound)

	// These are retries, which a later version must recognize by their stored digests.
	note("agent", "POST /v1/intents", string(testbed.Must(json.Marshal(s.finished))), http.StatusOK)
	note("buyer", "POST /v1/spend-tokens", string(testbed.Must(json.Marshal(s.purchase))), http.StatusOK)
	use := api.RedemptionRequest{Token: want.UsedToken, MerchantID: "direct", AmountMinor: 60, Currency: "EUR", UseID: "order"}
	note("merchant", "POST /v1/redemptions", string(testbed.Must(json.Marshal(use))), http.StatusOK)
}

func (s *scenario) exchange(key, request, body string, status int) exchange {
	response, answer := s.Send(s.expected.Secrets[key], request, body)
	testkit.Equal(s.T, request+", which says "+answer[:min(len(answer), 200)], response.StatusCode, status)
	if status != http.StatusOK { // a problem's wording may change
		answer = fmt.Sprintf(`{"code":%q}`, testkit.Decode[api.Problem](answer).Code)
	}
	return exchange{key, request, body, status, json.RawMessage(answer)}
}
