package doctor

import (
	"slices"
	"testing"
	"time"

	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

func TestNoWarningForAnEntryThatItsTenantsEntryOutlasts(t *testing.T) {
	now := time.Date(2027, time.January, 1, 0, 0, 0, 0, time.UTC)
	after := func(hours time.Duration) policy.Time { return policy.Time(now.Add(hours * time.Hour)) }
	rules := policy.New(&policy.Document{Observe: []policy.Observe{
		{Tenant: "acme", Until: after(48)},
		{Tenant: "acme", Role: "sooner", Until: after(1)},
		{Tenant: "acme", Role: "later", Until: after(72)},
		{Tenant: "globex", Role: "sooner", Until: after(1)},
	}})
	var got []string
	for _, check := range policyChecks(catalog.Snapshot{Policy: rules, PolicyVersion: 1}, now) {
		got = append(got, check.Name)
	}
	want := []string{"in force", "observing acme", "observing acme/later", "observing globex/sooner"}
	if !slices.Equal(got, want) {
		t.Errorf("the checks are %q; want %q", got, want)
	}
}
