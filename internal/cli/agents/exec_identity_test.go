package agents

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
)

func TestACommandGetsNoneOfAPersonsPowersOverRemit(t *testing.T) {
	for held, want := range map[string]string{
		"model:chat tool:a.* admin:keys approval:decide assert:user": "",
		"tool:a spend:request delegate admin:audit assert:user":      "tool:a spend:request delegate",
	} {
		if got := strings.Join(scopesForCommand(strings.Fields(held)), " "); got != want {
			t.Errorf("%s: got %q, want %q", held, got, want)
		}
	}
}

func TestADelegatedRunRefusesAnotherTenantOrRole(t *testing.T) {
	for _, c := range []struct {
		ownTenant, tenant, role string
		namesRole               bool
		want                    string
	}{
		{"acme", "", "coding-agent", false, "<nil>"},
		{"acme", "acme", "dev", true, "<nil>"},
		{"acme", "", "coding-agent", true, "leave out --role"},
		{"acme", "other", "", false, "leave out --tenant"},
		{"", "acme", "", false, "no tenant"},
	} {
		asked := runRequest{KeyRequest: api.KeyRequest{Grant: api.Grant{Tenant: c.tenant, Role: c.role}}, namesRole: c.namesRole}
		if err := checkDelegatedRun(&api.Key{Grant: api.Grant{Tenant: c.ownTenant, Role: "dev"}}, asked); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
