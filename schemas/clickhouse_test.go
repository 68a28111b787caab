package schemas

import (
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"testing"
)

// A migration's version is its place in the list, so a gap or a repeated number would make databases skip a migration.
func TestMigrationsAreNumberedConsecutively(t *testing.T) {
	names, err := fs.Glob(Files, "clickhouse/[0-9]*.sql")
	if err != nil || len(names) == 0 {
		t.Fatalf("found the migrations %v: %v", names, err)
	}
	for i, name := range names {
		if prefix := fmt.Sprintf("clickhouse/%03d_", i+1); !strings.HasPrefix(name, prefix) {
			t.Errorf("%s should start with %s", name, prefix)
		}
	}
}

// A tenant's analyst is granted every view, and a view reads with its definer's rights. A view of a table that has no row
// policy would therefore show that table to every tenant.
func TestViewsReadOnlyTenantTablesAndOtherViews(t *testing.T) {
	allowed := map[string]bool{}
	for _, name := range append(Views(), TenantTables...) {
		allowed[name] = true
	}
	source := regexp.MustCompile(`(?:FROM|JOIN) remit\.(\w+)`)
	for _, match := range source.FindAllStringSubmatch(strings.Join(ViewsScript(), "\n"), -1) {
		if !allowed[match[1]] {
			t.Errorf("a view reads %s, which has no row policy", match[1])
		}
	}
}
