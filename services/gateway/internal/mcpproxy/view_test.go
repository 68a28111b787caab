package mcpproxy

import (
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

func TestOffered(t *testing.T) {
	f := newFixture(t)
	for _, test := range []struct {
		key   string
		offer policy.Offer
		want  string
	}{
		{"acme", policy.OffersTool, "files.read files.list-dir crm.find"},
		{"other", policy.OffersTool, "files.read crm.find"},
		{"unscoped", policy.OffersTool, ""},
		{"acme", policy.OffersPrompt, "files.greet"},
		{"acme", policy.OffersResources, "files.private files.docs"},
		{"other", policy.OffersResources, "files.docs"},
	} {
		var got []string
		for _, tool := range f.view(test.key).offered(test.offer) {
			got = append(got, tool.ToolID)
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestToolIDFor(t *testing.T) {
	f := newFixture(t)
	for _, test := range []struct {
		key        string
		offer      policy.Offer
		name, want string
	}{
		{"acme", policy.OffersTool, "files__read", "files.read"},
		{"acme", policy.OffersTool, "files__unknown", "files.unknown"},
		{"acme", policy.OffersTool, "", "(unnamed)"},
		{"acme", policy.OffersTool, api.SecretPrefix + "x", "(unnamed)"},
		{"acme", policy.OffersResources, "file:///docs/private/a", "files.private"},
		{"other", policy.OffersResources, "file:///docs/private/a", "files.docs"},
		{"other", policy.OffersResources, "file:///vault/a", "files.private"}, // the denial names the entry that it lacks
		{"acme", policy.OffersResources, "file:///docs/../etc/passwd", "(resource)"},
	} {
		if got := f.view(test.key).toolIDFor(test.offer, test.name); got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

// A hook lets such a call pass unjudged, so it must recognize only what /mcp will judge.
func TestToolInHook(t *testing.T) {
	f := newFixture(t)
	for _, test := range []struct{ key, name, want string }{
		{"acme", "files__list-dir", "files.list-dir"},
		{"acme", "files__list_dir", "files.list-dir"},
		{"other", "files__list_dir", ""},
		{"acme", "files__greet", ""},
		{"acme", "local__tool", ""},
		{"acme", "unknown", ""},
	} {
		got := ""
		if tool := f.view(test.key).toolInHook(test.name); tool != nil {
			got = tool.ToolID
		}
		if got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestAnAssertedUserDoesNotReachThatUsersProcess(t *testing.T) {
	f := newFixture(t)
	for _, test := range []struct {
		key, assertedUser string
		want              owner
	}{
		{"acme", "", owner{tenant: "acme"}},
		{"acme", "bob", owner{tenant: "acme", user: "bob", assertedBy: "acme"}},
		{"other", "", owner{tenant: "other", user: "bob"}},
		{"other", "ann", owner{tenant: "other", user: "bob"}},
	} {
		if got := newView(f.Snapshot, f.Key(test.key), &api.Intent{User: test.assertedUser}, time.Time{}).owner(); got != test.want {
			t.Errorf("%+v: got %+v", test, got)
		}
	}
}
