package hooks

import (
	"net/http"
	"strings"
	"testing"
)

func TestAHookCanOnlyAddPrivatePaths(t *testing.T) {
	for header, want := range map[string]string{
		"":                             "/data",
		"%2Fhome%2Fa%20b%2Cc, /run/t/": "/data|/home/a b,c|/run/t",
		"relative":                     "", "/a,": "", "/%zz": "", strings.Repeat("/a", maxPrivatePathsBytes): "",
	} {
		paths, err := privatePaths([]string{"/data"}, http.Header{privatePathsHeader: {header}})
		if got := strings.Join(paths, "|"); got != want || (err == nil) != (want != "") {
			t.Errorf("%.40q: got %s, %v", header, got, err)
		}
	}
}
