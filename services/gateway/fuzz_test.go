package gateway

import (
	"errors"
	"math/big"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
)

func isInvalid(err error) bool {
	problem, typed := errors.AsType[*api.Problem](err)
	return typed && problem.Code == api.CodeInvalid
}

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
		if got := edge.TraceID(header); got != want {
			t.Errorf("got %q; want %q", got, want)
		}
	})
}

func FuzzAWaitIsRefusedOrBounded(f *testing.F) {
	for _, seed := range []string{"", "0", "30s", "1h", "-1s", "30", "2562048h"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := edge.ParseWait("wait", text, time.Second)
		want, malformed := time.ParseDuration(text)
		if text == "" {
			want, malformed = time.Second, nil
		}
		if refused := malformed != nil || want < 0; refused != isInvalid(err) || (!refused && (err != nil || got != min(want, api.MaxWait))) {
			t.Errorf("got %v, %v", got, err)
		}
	})
}

func FuzzAQueryIsRefusedOrCanBePassedOn(f *testing.F) {
	for _, seed := range []string{"", "limit=1000&cursor=Mw&tenant=acme&active", "limit=0", "limit=&active=maybe", "cursor=%ff", "tenant=%00", "version=7", "version=-1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		query, _ := url.ParseQuery(text)
		filter, err := readRunFilter(&router.Exchange{Query: query})
		if _, unfit := json.Marshal(filter); !isInvalid(err) && (err != nil || unfit != nil || filter.Limit < 1 || filter.Limit > api.MaxPageSize) {
			t.Errorf("it is read as %+v (%v, %v)", filter, err, unfit)
		}
		version, err := parseVersion("version", query.Get("version"))
		if want, _ := new(big.Int).SetString(query.Get("version"), 10); !isInvalid(err) && (err != nil || (version == nil) != (want == nil) || (want != nil && want.Uint64() != *version)) {
			t.Errorf("the version is read as %v (%v)", version, err)
		}
	})
}
