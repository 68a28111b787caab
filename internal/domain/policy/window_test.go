package policy

import (
	"testing"
	"time"
)

func TestWindowEnds(t *testing.T) {
	for _, test := range []struct{ window, zone, at, want string }{
		{"90s", "UTC", "2026-01-31T23:59:00Z", "2026-02-01T00:00:30Z"},
		{"1d12h", "UTC", "2026-01-01T00:00:00Z", "2026-01-02T12:00:00Z"},
		{"Day", "UTC", "2026-01-31T00:00:00Z", "2026-02-01T00:00:00Z"},
		{"month", "UTC", "2026-12-31T23:59:59Z", "2027-01-01T00:00:00Z"},
		{"month", "Europe/Berlin", "2026-03-01T12:00:00Z", "2026-03-31T22:00:00Z"},
		{"hour", "Asia/Kathmandu", "2026-01-01T00:00:00Z", "2026-01-01T00:15:00Z"},
		{"day", "Europe/Berlin", "2026-03-28T23:00:00Z", "2026-03-29T22:00:00Z"},    // 23 hours
		{"day", "Europe/Berlin", "2026-10-24T22:00:00Z", "2026-10-25T23:00:00Z"},    // 25 hours
		{"hour", "Europe/Berlin", "2026-10-25T00:30:00Z", "2026-10-25T01:00:00Z"},   // the first 02:30
		{"hour", "Europe/Berlin", "2026-10-25T01:30:00Z", "2026-10-25T02:00:00Z"},   // and the second
		{"day", "America/Santiago", "2026-09-05T20:00:00Z", "2026-09-06T04:00:00Z"}, // midnight is skipped
		{"day", "America/Santiago", "2026-04-04T20:00:00Z", "2026-04-05T04:00:00Z"}, // 23:00 comes twice
		{"day", "America/Havana", "2026-10-31T20:00:00Z", "2026-11-01T04:00:00Z"},   // midnight comes twice
	} {
		var window Window
		zone, _ := time.LoadLocation(test.zone)
		at, _ := time.Parse(time.RFC3339, test.at)
		err := window.UnmarshalText([]byte(test.window))
		if got := window.End(at, zone).Format(time.RFC3339); err != nil || got != test.want {
			t.Errorf("%+v: got %s (%v)", test, got, err)
		}
	}
}

func TestDurationsRoundTripThroughText(t *testing.T) {
	for _, text := range []string{"1ms", "10s", "1m", "10m", "1m30s", "1h", "10h10m", "1h0m10s", "720h"} {
		if parsed, err := ParseDuration(text); err != nil || Duration(parsed).String() != text {
			t.Errorf("%s comes back as %s (%v)", text, Duration(parsed), err)
		}
	}
	for _, text := range []string{"", "0", "30", "-1h", "1M", "1w", "99999d", "1d-1h", "1 30m", "1. 5h", "1 2d", "5m s"} {
		if parsed, err := ParseDuration(text); err == nil {
			t.Errorf("%q is accepted as %v", text, parsed)
		}
	}
}
