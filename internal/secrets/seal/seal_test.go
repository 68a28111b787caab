package seal

import (
	"testing"
	"time"
)

func TestAValueOpensOnlyForItsKeyPurposeAndTime(t *testing.T) {
	now, key := time.Unix(1_800_000_000, 0), [32]byte{1}
	own := New[string](key, "pass")
	sealed := own.Seal("ann", now.Add(time.Minute))
	if value, ok := own.Open(sealed, now); !ok || value != "ann" {
		t.Errorf("it opens as %q, %v", value, ok)
	}
	for what, open := range map[string]func() (string, bool){
		"late":                func() (string, bool) { return own.Open(sealed, now.Add(time.Minute)) },
		"cut short":           func() (string, bool) { return own.Open(sealed[:len(sealed)-4], now) },
		"empty":               func() (string, bool) { return own.Open("", now) },
		"for another purpose": func() (string, bool) { return New[string](key, "session").Open(sealed, now) },
		"with another key":    func() (string, bool) { return New[string]([32]byte{2}, "pass").Open(sealed, now) },
	} {
		if _, ok := open(); ok {
			t.Errorf("it opens %s", what)
		}
	}
}
