package console

import (
	"math"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
)

func TestFormatting(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{formatCount(0), "0"},
		{formatCount(999), "999"},
		{formatCount(uint64(1000)), "1,000"},
		{formatCount("123456789"), "123,456,789"},
		{formatTime(time.Date(2026, time.March, 1, 0, 30, 0, 0, time.FixedZone("", 3600))), "28 Feb 2026 23:30:00"},
		{formatLabel(api.Reason("unknown_tool")), "unknown tool"},
		{formatJSON([]byte(`{"n":9007199254740993}`)), "{\n  \"n\": 9007199254740993\n}"},
		{formatJSON(nil), ""},
		{showInvisible("Zoë\t😀\n"), "Zoë\t😀\n"},
		{showInvisible("a\u202eb\u200b\r\u2028"), `a\u202eb\u200b\u000d\u2028`},
		{showInvisible("\U000E0041"), `\udb40\udc41`},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func TestMeters(t *testing.T) {
	for name, c := range map[string]struct{ got, want meter }{
		"dollars":          {newMeter(new(api.Dollar), new(api.Dollar), new(3*api.Dollar)), meter{Spent: 33.33, Held: 33.33}},
		"nothing is held":  {newMeter(new(int64(2)), nil, new(int64(8))), meter{Spent: 25}},
		"filled by a hold": {newMeter(int64(6), int64(4), int64(10)), meter{Spent: 60, Held: 40, Full: true}},
		"limit of zero":    {newMeter(int64(0), int64(0), int64(0)), meter{Full: true}},
		"far past it":      {newMeter(int64(math.MaxInt64), int64(1), int64(10)), meter{Spent: 100, Held: 10, Full: true}},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, c.got, c.want)
		}
	}
}
