package edge

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
)

func FuzzATraceparentIsReadAsTraceContextSays(f *testing.F) {
	const trace, parent = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	for _, seed := range [][4]string{
		{"00", trace, parent, "01"},
		{"01", trace, parent, "00-more"},
		{"00", trace, parent, "01-more"},
		{"ff", trace, parent, "01"},
		{"00", strings.Repeat("0", 32), parent, "01"},
		{"00", trace, strings.Repeat("0", 16), "01"},
		{"00", strings.ToUpper(trace), parent, "01"},
	} {
		f.Add(strings.Join(seed[:], "-"))
	}
	f.Fuzz(func(t *testing.T, header string) {
		if got, want := TraceID(header), referenceTraceID(header); got != want {
			t.Errorf("got %q; want %q", got, want)
		}
	})
}

// referenceTraceID is a second implementation of TraceID, without a regular expression.
func referenceTraceID(header string) string {
	isHex := func(text string, length int) bool {
		return len(text) == length && strings.Trim(text, "0123456789abcdef") == ""
	}
	parts := strings.Split(header, "-")
	switch {
	case len(parts) < 4 || !isHex(parts[0], 2) || !isHex(parts[1], 32) || !isHex(parts[2], 16) || !isHex(parts[3], 2):
		return ""
	case parts[0] == "ff" || (parts[0] == "00" && len(parts) > 4):
		return ""
	case strings.Trim(parts[1], "0") == "" || strings.Trim(parts[2], "0") == "":
		return ""
	default:
		return parts[1]
	}
}

func FuzzAWaitIsRefusedOrBounded(f *testing.F) {
	for _, seed := range []string{"", "0", "30s", "1h", "-1s", "30", "2562048h"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseWait("wait", text, time.Second)
		want, parseErr := time.ParseDuration(cmp.Or(text, "1s"))
		if parseErr != nil || want < 0 {
			if !HasCode(err, api.CodeInvalid) {
				t.Errorf("got %v, %v; want it refused", got, err)
			}
		} else if err != nil || got != min(want, api.MaxWait) {
			t.Errorf("got %v, %v", got, err)
		}
	})
}
