package registry

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

// A policy that differs only in a section that diff does not know would be taken for unchanged, and not be applied.
func TestDiffKnowsEverySectionOfThePolicy(t *testing.T) {
	var want []string
	for field := range reflect.TypeFor[policy.Document]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		want = append(want, name)
	}
	got := []string{"version"}
	for _, section := range sections {
		got = append(got, section.name)
	}
	if !slices.Equal(got, want) {
		t.Errorf("diff has the sections %v; want %v", got, want)
	}
}
