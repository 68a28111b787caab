package edge

import (
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
)

func FuzzATraceparentIsReadAsTraceContextSays(f *testing.F) {
	const trace, parent = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	for _, seed := range [][4]string{
		{"00", trace, parent, "01"}, {"01", trace, parent, "00-more"}, {"00", trace, parent, "01-more"}, {"ff", trace, parent, "01"},
		{"00", strings.Repeat("0", 32), parent, "01"}, {"00", trace, strings.Repeat("0", 16), "01"}, {"00", strings.ToUpper(trace), parent, "01"},
	} {
		f.Add(strings.Join(seed[:], "-"))
	}
	isHex := func(text string, length int) bool {
		return len(text) == length && strings.Trim(text, "0123456789abcdef") == ""
	}
	f.Fuzz(func(t *testing.T, header string) {
		want := ""
		if parts := strings.Split(header, "-"); len(parts) >= 4 && isHex(parts[0], 2) && isHex(parts[1], 32) && isHex(parts[2], 16) && isHex(parts[3], 2) &&
			parts[0] != "ff" && (parts[0] != "00" || len(parts) == 4) && strings.Trim(parts[1], "0") != "" && strings.Trim(parts[2], "0") != "" {
			want = parts[1]
		}
		if got := TraceID(header); got != want {
			t.Errorf("got %q; want %q", got, want)
		}
	})
}

func FuzzAWaitIsRefusedOrBounded(f *testing.F) {
	for _, seed := range []string{"", "0", "30s", "1h", "-1s", "30", "2562048h"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseWait("wait", text, time.Second)
		want, malformed := time.ParseDuration(text)
		if text == "" {
			want, malformed = time.Second, nil
		}
		if refused := malformed != nil || want < 0; refused != HasCode(err, api.CodeInvalid) || (!refused && (err != nil || got != min(want, api.MaxWait))) {
			t.Errorf("got %v, %v", got, err)
		}
	})
}
