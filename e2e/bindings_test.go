package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
)

// echoAuthorization is a tool that sends each Authorization header that it gets to a channel.
func echoAuthorization(t *testing.T) (address string, received chan string) {
	received = make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		received <- r.Header.Get("Authorization")
		_, _ = io.WriteString(w, "{}")
	}))
	t.Cleanup(server.Close)
	return server.URL, received
}

func TestACredentialGoesOnlyWhereTheRootKeyHasBoundIt(t *testing.T) {
	t.Parallel()
	first, atFirst := echoAuthorization(t)
	second, atSecond := echoAuthorization(t)
	policyAt := func(address string) string {
		return basePolicy + "  - {tool_id: crm, owner_team: t, execution_type: internal_api, risk_tier: read_only, cost_per_call_usd: 0," +
			" credential: crm, credential_per_tenant: true, server_url: '" + address + "'}"
	}
	w := start(t, "", noEngine, "REMIT_SECRET_CRM__ACME=acme-secret")
	contains(t, w.cli("bindings"), "No credential")
	w.apply(policyAt(first))
	editor, agent := w.key(api.Grant{Scopes: []string{"admin:policy"}}), w.key(api.Grant{Tenant: "acme", Scopes: []string{"tool:crm"}})
	call := func(id string) {
		_, answer := w.send(agent.Secret, "POST /v1/calls", `{"intent_id":"`+id+`","run_id":"r","tool":"crm"}`)
		if !strings.Contains(answer, `"success"`) {
			t.Fatal(answer)
		}
	}

	equal(t, "dropping the use", w.status(editor.Secret, "PUT /v1/policy", basePolicy), http.StatusOK)
	w.restart()
	contains(t, w.cli("bindings"), "REMIT_SECRET_CRM__*  sent_to  "+first)
	response, refusal := w.send(editor.Secret, "PUT /v1/policy", policyAt(second))
	equal(t, "adding it elsewhere", response.StatusCode, http.StatusForbidden)
	contains(t, refusal, "only the root key", "REMIT_SECRET_CRM__* sent_to "+second)
	equal(t, "adding it again", w.status(editor.Secret, "PUT /v1/policy", policyAt(first+"/v2")), http.StatusOK)
	call("1")
	equal(t, "at its origin", <-atFirst, "Bearer acme-secret")
	equal(t, "requests elsewhere", len(atSecond), 0)

	printed, _, err := w.try(policyAt(second), "apply", "-f", "-")
	equal(t, "the root key's apply", err, nil)
	contains(t, printed, "\nbound: REMIT_SECRET_CRM__* sent_to "+second, "unbound: REMIT_SECRET_CRM__* sent_to "+first)
	call("2")
	equal(t, "at its new origin", <-atSecond, "Bearer acme-secret")
}

func TestWhatAnEarlierReleaseHadInItsPolicyStaysBound(t *testing.T) {
	t.Parallel()
	w := stopped(t, noEngine, "REMIT_STRIPE_API_URL="+nowhere)
	tar(t, "-xzf", filepath.Join(storedFolder, "log-format-1", storedData), "-C", w.Data)
	w.restart()
	contains(t, w.cli("bindings"), "REMIT_SECRET_STRIPE", "paid_at")
	editor, stored := w.key(api.Grant{Scopes: []string{"admin:policy"}}), string(must(w.root().Policy(t.Context())).Policy)
	equal(t, "the stored policy", w.status(editor.Secret, "PUT /v1/policy", stored), http.StatusOK)
	_, refusal := w.send(editor.Secret, "PUT /v1/policy", strings.Replace(stored, `"credential":"stripe"`, `"credential":"other"`, 1))
	contains(t, refusal, "only the root key", "REMIT_SECRET_OTHER")
}
