package policyfile

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
)

const withAPI = `version: 1
tenants: [{tenant_id: acme}, {tenant_id: globex}]
api_servers:
  - {server_id: crm, url: "https://crm.example/v1", owner_team: sales, credential: crm, defaults: {cost_per_call_usd: 0}}
tools:
  - {tool_id: crm.get, api_server: crm, risk_tier: read_only, request: {method: get, path: "/users/{id}"}}
`

func TestEachMistakeInAnAPIsEntriesGivesOneError(t *testing.T) {
	for _, test := range [][3]string{
		{"api_server: crm", "api_server: crn", "is not listed under api_servers"},
		{`, request: {method: get, path: "/users/{id}"}`, "", "is required for a tool with an api_server"},
		{"risk_tier:", "credential: other, risk_tier:", "must have no server_url or credential"},
		{"/v1", "/v1?a=b", "must have no query"},
		{"credential: crm", "credential: crm, auth: api_key", "is required for auth: api_key"},
		{"credential: crm", "credential: crm, auth: api_key, auth_header: Remit-Permit", "is reserved"},
		{"credential: crm", "auth: basic", "is required for auth: basic"},
		{"method: get", "method: get, headers: [Authorization]", "is reserved"},
		{"risk_tier:", "input_schema: {properties: {id: {}, q: {}}}, risk_tier:", `has no place for the argument "q"`},
	} {
		_, err := Read([]byte(strings.Replace(withAPI, test[0], test[1], 1)))
		problem, _ := errors.AsType[*api.Problem](err)
		if problem == nil || len(problem.Errors) != 1 || !strings.Contains(problem.Errors[0].Message, test[2]) {
			t.Errorf("%s: got %v, want %q", test[1], err, test[2])
		}
	}
}

func TestAnAPIsCredentialIsBoundForTheTenantsThatMayCallIt(t *testing.T) {
	perTenant := strings.Replace(withAPI, "credential: crm", "credential: crm, credential_per_tenant: true", 1)
	for source, want := range map[string]string{
		withAPI:   "REMIT_SECRET_CRM https://crm.example",
		perTenant: "REMIT_SECRET_CRM__* https://crm.example",
		strings.Replace(perTenant, "risk_tier:", "allowed_tenants: [acme], risk_tier:", 1): "REMIT_SECRET_CRM__ACME https://crm.example",
	} {
		file, err := Read([]byte(source))
		if err != nil {
			t.Fatal(err)
		}
		if all := file.Document.Bindings(); len(all) != 1 || fmt.Sprint(all[0].Subject, " ", all[0].Target) != want {
			t.Errorf("got %v, want %s", all, want)
		}
	}
}
