package registry

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

const (
	contractorsRule = "      - {group: contractors, tenant: acme, role: guest}\n"
	staffRule       = "      - {group: staff, tenant: acme, role: staff}\n"
	trustingPolicy  = `
version: 1
tenants: [{tenant_id: acme}, {tenant_id: globex}]
roles: [{name: guest, scopes: [model:chat]}, {name: staff, scopes: [model:chat, admin:audit]}, {name: unnamed, scopes: [delegate]}]
identity_providers:
  - name: company
    issuer: https://company.example
    audience: remit
    rules:
` + contractorsRule + staffRule
)

func TestOnlyTheRootKeyChangesWhichKeyATokenGets(t *testing.T) {
	const trust = "https://company.example trusted_with_keys_at"
	with := func(field string) string { return field + "\n    audience: remit" }
	for _, test := range []struct{ old, replacement, missing string }{
		{"name: company", "name: renamed", ""},
		{staffRule, "", ""},
		{"guest, scopes: [", "guest, scopes: [spend:request, ", ""},
		{"unnamed, scopes: [", "unnamed, scopes: [admin:audit, ", ""},

		{"company.example", "other.example", "https://other.example trusted_with_keys_at https://other.example"},
		{"audience: remit", "audience: other", trust},
		{"audience: remit", with("jwks_url: https://company.example/uploads/keys.json"), trust},
		{"audience: remit", with("user_claim: nickname"), trust},
		{"audience: remit", with("groups_claim: nickname"), trust},
		{"audience: remit", with("key_ttl: 24h"), trust},
		{"audience: remit", with("credential: crm"), "REMIT_SECRET_CRM sent_to https://company.example (line 6)"},
		{"group: staff", "group: everybody", "gives_keys_by rule 2"},
		{"acme, role: staff", "globex, role: staff", "gives_keys_by rule 2"},
		{"role: guest}", "role: guest, scopes: [approval:decide]}", "gives_keys_by rule 1"},
		{staffRule, staffRule + strings.Replace(staffRule, "staff", "mine", 1), "gives_keys_by rule 3"},
		{contractorsRule, "", "gives_keys_by rule 1"},
		{contractorsRule + staffRule, staffRule + contractorsRule, "gives_keys_by rule 1"},
		{"guest, scopes: [", "guest, scopes: [admin:audit, ", "gives_scope admin:audit by the role guest (line 6)"},
		{"guest, scopes: [", "guest, scopes: [assert:user, ", "gives_scope assert:user by the role guest"},
	} {
		s := testState(t)
		testbed.Must(s.tryApply(t, "root", file(trustingPolicy)))
		editor := api.Grant{Scopes: scopes("admin:policy admin:audit")}
		s.record(t, &events.KeyCreated{Revision: s.revision(events.Actor{}), KeyID: "identity-editor", Grant: editor})

		changed := file(strings.Replace(trustingPolicy, test.old, test.replacement, 1))
		_, err := s.tryApply(t, "identity-editor", changed)
		if (err == nil) != (test.missing == "") || !strings.Contains(fmt.Sprint(err), test.missing) {
			t.Errorf("%q: got %v; want %q", test.replacement, err, test.missing)
		}
		if _, err := s.tryApply(t, "root", changed); err != nil {
			t.Errorf("%q with the root key: %v", test.replacement, err)
		}
	}
}
