package seal

import (
	"testing"
	"time"
	"unicode/utf8"
)

func FuzzOnlyWhatWasSealedOpens(f *testing.F) {
	f.Add("ann@example.com", uint8(0), "")
	f.Add("", uint8(20), "AAAA")
	f.Add("\"é\x00", uint8(255), "!")
	f.Add("\xff", uint8(0), "")
	sealer, other, now := New[string]([32]byte{1}, "session"), New[string]([32]byte{1}, "pass"), time.Unix(1_800_000_000, 0)
	f.Fuzz(func(t *testing.T, value string, place uint8, damage string) {
		until := now.Add(time.Second)
		sealed := sealer.Seal(value, until)
		if got, ok := sealer.Open(sealed, now); ok != utf8.ValidString(value) || (ok && got != value) {
			t.Errorf("Open(Seal(value)) = %q, %v", got, ok)
		}
		_, late := sealer.Open(sealed, until)
		_, elsewhere := other.Open(sealed, now)
		if _, unsealed := sealer.Open(damage, now); late || elsewhere || unsealed {
			t.Errorf("it opens late: %v; for another purpose: %v; without a seal: %v", late, elsewhere, unsealed)
		}
		damaged := []byte(sealed)
		copy(damaged[int(place)%len(damaged):], damage)
		if got, ok := sealer.Open(string(damaged), now); (ok && got != value) || (!ok && got != "") {
			t.Errorf("as %s it is %q, %v", damaged, got, ok)
		}
	})
}
