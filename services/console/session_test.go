package console

import (
	"slices"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
)

func TestWhenASessionEnds(t *testing.T) {
	began := time.Date(2026, time.January, 30, 12, 0, 0, 0, time.UTC)
	sess := session{ID: ident.NewAt("ses_", began), KeyID: "key_1", ClockCorrections: 2}
	sameKey := api.Key{KeyID: "key_1", ClockCorrections: 2}
	for name, c := range map[string]struct {
		key  api.Key
		now  time.Time
		ends bool
	}{
		"an hour later":                      {sameKey, began.Add(time.Hour), false},
		"begun by a clock slightly ahead":    {sameKey, began.Add(-maxClockSkew), false},
		"begun by a clock too far ahead":     {sameKey, began.Add(-maxClockSkew - time.Second), true},
		"the clock has been corrected since": {api.Key{KeyID: "key_1", ClockCorrections: 3}, began, true},
		"the email leads to another key":     {api.Key{KeyID: "key_2", ClockCorrections: 2}, began, true},
	} {
		err := sess.checkCurrent(&c.key, c.now)
		if ends := problemOf(err).Code == api.CodeUnauthorized; ends != c.ends || ends != (err != nil) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestSigningInLeadsOnlyToTheConsole(t *testing.T) {
	for next, want := range map[string]string{
		"/console/run?id=r1":           "/console/run?id=r1",
		"":                             basePath,
		"/v1/keys":                     basePath,
		"//example.com/console/":       basePath,
		"https://example.com/console/": basePath,
		"/console/../v1/keys":          basePath,
	} {
		if got := afterSignIn(next); got != want {
			t.Errorf("afterSignIn(%q) = %q, want %q", next, got, want)
		}
	}
}

func TestTheMenuHasThePagesThatAKeyCanUse(t *testing.T) {
	for _, c := range []struct {
		key  api.Key
		want []string
	}{
		{rootKey, []string{
			"", "approvals", "runs", "tools", "budgets", "costs", "tasks", "exceptions", "keys", "access", "connections", "freezes", "standing", "reports",
		}},
		{tenantKey("admin:freeze"), []string{"tools", "freezes", "standing"}},
		{tenantKey("admin:reconcile", "approval:emergency"), []string{"approvals", "costs", "exceptions", "standing"}},
		{tenantKey("admin:payloads"), []string{"approvals"}},
	} {
		var got []string
		for _, entry := range menuFor(&c.key) {
			got = append(got, entry.Path)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("the menu for %v is %q, want %q", c.key.Scopes, got, c.want)
		}
	}
}
