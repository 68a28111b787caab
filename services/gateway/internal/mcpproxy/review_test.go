package mcpproxy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
)

func TestCompare(t *testing.T) {
	f := newFixture(t)
	entries, store := entriesOf(f.Policy, f.Policy.MCPServers["files"], policy.OffersTool), memoryStore{}
	review := func(listing *mcpclient.Listing) string {
		items, missing := compare(t.Context(), store, entries, listing)
		var lines []string
		for _, item := range items {
			lines = append(lines, fmt.Sprintf("%s %s (%s, old definition %t)", item.Name, item.Status, item.ToolID, item.Pinned != nil))
		}
		return fmt.Sprintf("%s; missing %s", strings.Join(lines, "; "), missing)
	}

	want := "list-dir pinned (files.list-dir, old definition false); read pinned (files.read, old definition false); missing []"
	if got := review(f.pinned); got != want {
		t.Errorf("as pinned: got %s", got)
	}
	want = "new unreviewed (, old definition false); read changed (files.read, old definition true); missing [files.list-dir]"
	if got := review(listTools(t, "1", map[string]string{"read": "Changed.", "new": "New."})); got != want {
		t.Errorf("after a change: got %s", got)
	}
}

func TestArgumentNameWarnings(t *testing.T) {
	for properties, want := range map[string]int{
		`{"path":{},"a.b-c_1":{}}`:               0,
		`{"a":{"properties":{"$nested":{}}}}`:    0,
		`{"$filter":{},"with space":{}}`:         1,
		`{"` + strings.Repeat("a", 65) + `":{}}`: 1,
	} {
		tool := &mcpclient.Definition{Name: "tool", JSON: []byte(`{"inputSchema":{"properties":` + properties + `}}`)}
		if got := argumentNameWarnings([]*mcpclient.Definition{tool}); len(got) != want {
			t.Errorf("%s: got %q", properties, got)
		}
	}
}

func TestDefaultReviewTenant(t *testing.T) {
	rules := newFixture(t).Policy
	perTenant := &policy.MCPServer{Credential: "files", CredentialPerTenant: true}
	for _, test := range []struct {
		entry        *policy.MCPServer
		setFor, want string
	}{
		{&policy.MCPServer{Credential: "files"}, "other", ""},
		{perTenant, "other", "other"},
		{perTenant, "nobody", "acme"},
	} {
		environment := map[string]string{perTenant.SecretVariableFor(test.setFor): "secret"}
		if got := defaultReviewTenant(rules, test.entry, func(name string) string { return environment[name] }); got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}
