package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// limitsOf returns the limits of a module whose one file has these declarations, from line 3 on.
func limitsOf(t *testing.T, declarations string) ([]limit, error) {
	t.Helper()
	root := t.TempDir()
	for name, text := range map[string]string{
		"go.mod":     "module example\n",
		"example.go": "package example\nimport (\"net/http\"; \"time\")\n" + declarations,
	} {
		if err := os.WriteFile(filepath.Join(root, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return findLimits(root)
}

func TestLimitsHaveTheValuesOfTheirConstants(t *testing.T) {
	got, err := limitsOf(t, `
type USD int64

//remit:limit Calls | bytes | A body
//remit:limit Models | count | Values | The rest are dropped
const maxBody = 2 * half

const (
	half = 8 << 20
	//remit:limit Calls | bytes | A note
	maxNote = 10_000
	//remit:limit Calls | duration | A session
	maxSession = 24 * time.Hour
	//remit:limit Calls | duration | An approval
	maxApproval = 30 * maxSession
	//remit:limit Calls | dollars | A price
	maxPrice USD = 1_005e9
)`)
	want := []limit{
		{"Calls", "A body", "16 MiB", ""},
		{"Models", "Values", "16,777,216", "The rest are dropped"},
		{"Calls", "A note", "10,000 bytes", ""},
		{"Calls", "A session", "24 hours", ""},
		{"Calls", "An approval", "30 days", ""},
		{"Calls", "A price", "$1,005", ""},
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestAMalformedDirectiveIsReportedWithItsLine(t *testing.T) {
	for _, test := range []struct{ directive, declaration, want string }{
		{"Calls | count", "const n = 1", "want SECTION"},
		{"Calls | count | ", "const n = 1", "want SECTION"},
		{"Cals | count | Things", "const n = 1", "not in limitSections"},
		{"Calls | byte | Things", "const n = 1", "is unknown"},
		{"Calls | duration | Things", "const n = 1", "does not fit"},
		{"Calls | count | Things", "const n = time.Hour", "the unit of a Duration"},
		{"Calls | count | Things", "var n = 1", "directly above"},
		{"Calls | count | Things", "\nconst n = 1", "directly above"},
		{"Calls | count | Things", "const n, m = 1, 2", "directly above"},
		{"Calls | count | Things", `const n = "1"`, "positive integer"},
		{"Calls | count | Things", "const n = 1 + http.DefaultMaxHeaderBytes", "positive integer"},
	} {
		_, err := limitsOf(t, limitDirective+" "+test.directive+"\n"+test.declaration)
		if err == nil || !strings.Contains(err.Error(), "example.go:3:") || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%q above %q: got %v, want %q on line 3", test.directive, test.declaration, err, test.want)
		}
	}
}
