package mcp_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/testkit"
)

// echoAuthorization starts an HTTP tool that sends the Authorization header of each request to a channel.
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
		return testkit.BasePolicy +
			"  - {tool_id: crm, owner_team: t, execution_type: internal_api, risk_tier: read_only, cost_per_call_usd: 0," +
			" credential: crm, credential_per_tenant: true, server_url: '" + address + "'}"
	}
	s := testkit.Start(t, "", testkit.NoEngine, "REMIT_SECRET_CRM__ACME=acme-secret")
	testkit.Contains(t, s.CLI("bindings"), "No credential")
	s.Apply(policyAt(first))
	editor := s.CreateKey(api.Grant{Scopes: []string{"admin:policy"}})
	agent := s.CreateKey(api.Grant{Tenant: "acme", Scopes: []string{"tool:crm"}})
	call := func(id string) {
		_, answer := s.Send(agent.Secret, "POST /v1/calls", `{"intent_id":"`+id+`","run_id":"r","tool":"crm"}`)
		if !strings.Contains(answer, `"success"`) {
			t.Fatal(answer)
		}
	}

	testkit.Equal(t, "dropping the use", s.Status(editor.Secret, "PUT /v1/policy", testkit.BasePolicy), http.StatusOK)
	s.Restart()
	testkit.Contains(t, s.CLI("bindings"), "REMIT_SECRET_CRM__*  sent_to  "+first)
	response, refusal := s.Send(editor.Secret, "PUT /v1/policy", policyAt(second))
	testkit.Equal(t, "adding it elsewhere", response.StatusCode, http.StatusForbidden)
	testkit.Contains(t, refusal, "only the root key", "REMIT_SECRET_CRM__* sent_to "+second)
	testkit.Equal(t, "adding it again", s.Status(editor.Secret, "PUT /v1/policy", policyAt(first+"/v2")), http.StatusOK)
	call("1")
	testkit.Equal(t, "at its origin", <-atFirst, "Bearer acme-secret")
	testkit.Equal(t, "requests elsewhere", len(atSecond), 0)

	printed, _, err := s.TryCLI(policyAt(second), "apply", "-f", "-")
	testkit.Equal(t, "the root key's apply", err, nil)
	testkit.Contains(t, printed, "\nbound: REMIT_SECRET_CRM__* sent_to "+second, "unbound: REMIT_SECRET_CRM__* sent_to "+first)
	call("2")
	testkit.Equal(t, "at its new origin", <-atSecond, "Bearer acme-secret")
}
