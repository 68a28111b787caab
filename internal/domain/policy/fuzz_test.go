package policy

import (
	"net/url"
	"path"
	"strings"
	"testing"
	"time"
)

func FuzzADurationIsBoundedAndKeepsItsValue(f *testing.F) {
	for _, seed := range []string{
		"90s", "1h30m", "30d", "1D 12H", "3660d", "3660d1ms", "1d-1h", "1M", "0s", "1ms", "10m0.5s", "1.5d", "99999d", "1 0s", "1d0",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseDuration(text)
		if want, goErr := time.ParseDuration(text); goErr == nil && want >= time.Millisecond && want <= MaxDuration && got != want {
			t.Errorf("got %v, %v; package time reads %v", got, err, want)
		}
		if err != nil {
			return
		}
		if again, err := ParseDuration(Duration(got).String()); err != nil || again != got || got < time.Millisecond || got > MaxDuration {
			t.Errorf("%v is written %s, which is %v (%v)", got, Duration(got), again, err)
		}
		if longer, err := ParseDuration("2d" + text); err == nil && !strings.ContainsAny(text, "dD") && longer != got+2*day {
			t.Errorf("with two days more, %v is %v", got, longer)
		}
	})
}

func FuzzAWindowEndsAtItsNextBoundary(f *testing.F) {
	zones := []string{
		"UTC", "Europe/Berlin", "America/Havana", "America/Sao_Paulo", "Australia/Lord_Howe", "Asia/Kathmandu", "Pacific/Apia", "Africa/Cairo",
	}
	for i, seed := range []string{"hour", "Day", "day", "MONTH", "hour", "7d", "day", "week"} {
		f.Add(seed, uint32(1_325_152_800+i), uint8(i))
	}
	f.Fuzz(func(t *testing.T, text string, seconds uint32, choice uint8) {
		var window, again Window
		if window.UnmarshalText([]byte(text)) != nil {
			return
		}
		if err := again.UnmarshalText([]byte(window.String())); err != nil || again != window {
			t.Errorf("%v comes back as %v (%v)", window, again, err)
		}
		zone, _ := time.LoadLocation(zones[int(choice)%len(zones)])
		at := time.Unix(int64(seconds), 0)
		end := window.End(at, zone)
		if !end.After(at) || (window.Calendar == "hour" && end.Sub(at) > time.Hour) {
			t.Fatalf("the %v of %v ends at %v", window, at.In(zone), end.In(zone))
		}
		if layout := map[string]string{"day": time.DateOnly, "month": "2006-01"}[window.Calendar]; layout != "" {
			period := func(moment time.Time) string { return moment.In(zone).Format(layout) }
			if period(end.Add(-time.Second)) != period(at) || period(end) <= period(at) {
				t.Errorf("the %v of %v ends at %v", window, at.In(zone), end.In(zone))
			}
		}
	})
}

func FuzzADateRoundTrips(f *testing.F) {
	for _, seed := range []string{
		"2026-12-01", "2026/1/2", "20261201", "1.12.2026", "Dec 1, 2026", "2026-12-01T23:30:00-08:00", "1/12/2026", "2026-02-30",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var date, again Date
		if date.UnmarshalText([]byte(text)) != nil {
			return
		}
		_, err := time.Parse(time.DateOnly, string(date))
		if err != nil || again.UnmarshalText([]byte(date)) != nil || again != date || !strings.Contains(text, string(date[:4])) {
			t.Errorf("it is stored as %q, which comes back as %q (%v)", date, again, err)
		}
	})
}

func FuzzAnIBANHasItsCheckDigits(f *testing.F) {
	for _, seed := range []string{
		"NL91ABNA0417164300", "de89 3704 0044 0532 0130 00", "GB82WEST12345698765431", "NL91",
		"DE99370400440532013014", "DE01370400440532013032",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var iban, again IBAN
		if iban.UnmarshalText([]byte(text)) != nil {
			return
		}
		remainder := 0
		for _, character := range iban[4:] + iban[:4] {
			if character >= 'A' {
				remainder = (remainder*100 + int(character-'A') + 10) % 97
			} else {
				remainder = (remainder*10 + int(character-'0')) % 97
			}
		}
		if remainder != 1 || again.UnmarshalText([]byte(iban)) != nil || again != iban {
			t.Errorf("%s is accepted, and comes back as %s; it leaves %d of 97", iban, again, remainder)
		}
	})
}

func FuzzNoResourceURIEscapesItsPrefix(f *testing.F) {
	for _, seed := range []string{"a/b.txt", "../secret", "a/%2e%2e/%2E%2E/x", "..%2fx", `..\x`, ".\t./x", "%252e%252e/x", "..?a", "a..b"} {
		f.Add(seed)
	}
	tool := &Tool{MCPResources: []string{"file:///docs/*"}}
	f.Fuzz(func(t *testing.T, rest string) {
		uri := "file:///docs/" + rest
		if parsed, err := url.Parse(uri); err == nil && tool.Covers(uri) {
			if reached := path.Clean(strings.ReplaceAll(parsed.Path, `\`, "/")); !strings.HasPrefix(reached+"/", "/docs/") {
				t.Errorf("it is covered, and reaches %s", reached)
			}
		}
	})
}
