package httpapi

import (
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/fair"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

// newExchange returns a request as the router would pass it on. pathValues are pairs of a name and a value.
func newExchange(t *testing.T, query, body string, pathValues ...string) *router.Exchange {
	request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(body))
	for pair := range slices.Chunk(pathValues, 2) {
		request.SetPathValue(pair[0], pair[1])
	}
	return &router.Exchange{
		Request: request,
		Writer:  httptest.NewRecorder(),
		Route:   new(router.Route),
		Query:   testbed.Must(url.ParseQuery(query)),
		Claim:   fair.NewMemory(1 << 30).Claim(fair.Tenant("acme")),
	}
}

// outcome returns a reader's result as text, or the code of its problem.
func outcome(result any, err error) string {
	if err != nil {
		return string(bus.ProblemOf("test", err).Code)
	}
	return fmt.Sprint(result)
}

func TestReadPage(t *testing.T) {
	for query, want := range map[string]string{
		"":                                 outcome(commands.Page{Limit: api.DefaultPageSize}, nil),
		"limit=1":                          outcome(commands.Page{Limit: 1}, nil),
		"limit=1000&cursor=Mw&tenant=acme": outcome(commands.Page{Limit: 1000, Cursor: "Mw", Tenant: "acme"}, nil),
		"limit=0":                          "invalid",
		"limit=1001":                       "invalid",
		"limit=":                           "invalid",
		"limit=ten":                        "invalid",
		"cursor=%ff":                       "invalid",
		"tenant=%00":                       "invalid",
		"tenant=" + api.SecretPrefix + "x": "invalid",
	} {
		if got := outcome(readPage(newExchange(t, query, ""))); got != want {
			t.Errorf("%q: got %s, want %s", query, got, want)
		}
	}
}

func TestReadReportHasItsOwnLimits(t *testing.T) {
	for query, want := range map[string]string{"": "1000", "limit=": "1000", "limit=100000": "100000", "limit=100001": "invalid"} {
		request, err := readReport(newExchange(t, query, "", "name", "spend"))
		if got := outcome(request.Limit, err); got != want {
			t.Errorf("%q: got %s, want %s", query, got, want)
		}
	}
}

func TestParseFlag(t *testing.T) {
	for query, want := range map[string]string{
		"": "false", "dry_run": "true", "dry_run=true": "true", "dry_run=0": "false", "dry_run=yes": "invalid",
	} {
		if got := outcome(parseFlag(testbed.Must(url.ParseQuery(query)), "dry_run")); got != want {
			t.Errorf("%q: got %s, want %s", query, got, want)
		}
	}
}

func TestParseIfMatch(t *testing.T) {
	for header, want := range map[string]string{
		``: "none", `*`: "none", `"7"`: "7", `W/"7"`: "7", `7`: "7", `"0"`: "0", `"-1"`: "invalid", `"7", "8"`: "invalid",
	} {
		version, err := parseIfMatch(header)
		got := outcome("none", err)
		if version != nil {
			got = outcome(*version, err)
		}
		if got != want {
			t.Errorf("%q: got %s, want %s", header, got, want)
		}
	}
}

func TestParseSpan(t *testing.T) {
	now := func() time.Time { return time.Date(2026, time.January, 30, 12, 0, 0, 0, time.UTC) }
	const layout, unset = "2006-01-02 15h", "0001-01-01 00h"
	for query, want := range map[string]string{
		"":                                  unset + " to " + unset,
		"since=7d":                          "2026-01-23 12h to " + unset,
		"until=2h":                          unset + " to 2026-01-30 10h",
		"since=2026-01-05&until=2026-01-05": "2026-01-05 00h to 2026-01-06 00h",
		"since=2026-01-05T09:00:00-02:00":   "2026-01-05 11h to " + unset,
		"since=2026-01-06&until=2026-01-05": "invalid",
		"since=1d&until=2d":                 "invalid",
		"since=05/01/2026":                  "invalid",
		"until=2026-02-30":                  "invalid",
		"since=yesterday":                   "invalid",
	} {
		span, err := parseSpan(testbed.Must(url.ParseQuery(query)), now)
		if got := outcome(span.Since.UTC().Format(layout)+" to "+span.Until.UTC().Format(layout), err); got != want {
			t.Errorf("%q: got %s, want %s", query, got, want)
		}
	}
}

func TestATimeWithoutAZoneIsRefused(t *testing.T) {
	for _, name := range []string{"since", "until"} {
		for _, text := range []string{"2026-01-05T09:00:00", "2026-01-05 09:00:00", "2026-01-05T09:00:00.250", "2026-01-05T09:00"} {
			span, err := parseSpan(url.Values{name: {text}}, time.Now)
			if err == nil || !strings.Contains(err.Error(), name+" is a time without a zone") {
				t.Errorf("%s=%s: got %v, %v", name, text, span, err)
			}
		}
	}
}

func TestTheTenantsInTheBodyAndTheQueryMustAgree(t *testing.T) {
	for _, test := range []struct{ query, body, want string }{
		{"", `{}`, ""},
		{"tenant=acme", `{}`, "acme"},
		{"", `{"tenant":"acme"}`, "acme"},
		{"tenant=acme", `{"tenant":"acme"}`, "acme"},
		{"tenant=acme", `{"tenant":"other"}`, "invalid"},
		{"tenant=%0a", `{}`, "invalid"},
		{"tenant=acme", `{`, "malformed"},
	} {
		freeze, freezeErr := readFreeze(newExchange(t, test.query, test.body))
		task, taskErr := readTask(newExchange(t, test.query, test.body))
		if outcome(freeze.Tenant, freezeErr) != test.want || outcome(task.Tenant, taskErr) != test.want {
			t.Errorf("%+v: a freeze gets %q (%v), and a task %q (%v)", test, freeze.Tenant, freezeErr, task.Tenant, taskErr)
		}
	}
}

func TestTheIntentsInTheBodyAndThePathMustAgree(t *testing.T) {
	for _, test := range []struct{ path, body, want string }{
		{"i1", `{}`, "i1"},
		{"i1", `{"intent_id":"i1"}`, "i1"},
		{"i1", `{"intent_id":"i2"}`, "invalid"},
		{"i\n", `{}`, "invalid"},
	} {
		report, reportErr := readCompletion(newExchange(t, "", test.body, "intent_id", test.path))
		answer, answerErr := readAnswer(newExchange(t, "", test.body, "intent_id", test.path))
		if outcome(report.IntentID, reportErr) != test.want || outcome(answer.IntentID, answerErr) != test.want {
			t.Errorf("%+v: a completion gets %q (%v), and an answer %q (%v)", test, report.IntentID, reportErr, answer.IntentID, answerErr)
		}
	}
}

// The commands carry fields that only the gateway's proxies may set, such as the metering of a call.
func TestACallerCannotSetTheGatewaysOwnFields(t *testing.T) {
	for _, body := range []string{`{"proxied":{}}`, `{"repeats":{"join":true}}`, `{"trace_id":"x"}`} {
		if intent, err := readIntent(newExchange(t, "", body)); err == nil {
			t.Errorf("%s is read as %+v", body, intent)
		}
	}
	if report, err := readCompletion(newExchange(t, "", `{"measured":{}}`, "intent_id", "i1")); err == nil {
		t.Errorf("a measured completion is read as %+v", report)
	}
}

func TestOneBadRecordRefusesAllSettlements(t *testing.T) {
	const first = `{"settlement_id":"a","amount_minor":100,"currency":"USD"}`
	for second, want := range map[string]string{
		`{"settlement_id":"b","amount_minor":5,"currency":"USD"}`: "2",
		first: "2",
		`{"settlement_id":"a","amount_minor":5,"currency":"USD"}`: "conflict",
		`{"amount_minor":5,"currency":"USD"}`:                     "invalid",
	} {
		request, err := readSettlements(newExchange(t, "", `{"rail":"direct","records":[`+first+","+second+`]}`))
		if got := outcome(len(request.Records), err); got != want {
			t.Errorf("%s: got %s, want %s", second, got, want)
		}
	}
}

func FuzzAQueryIsRefusedOrCanBePassedOn(f *testing.F) {
	for _, seed := range []string{
		"", "limit=1000&cursor=Mw&tenant=acme&active", "limit=0", "limit=&active=maybe", "cursor=%ff", "tenant=%00", "version=7", "version=-1",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		query, _ := url.ParseQuery(text)
		filter, err := readRunFilter(&router.Exchange{Query: query})
		if !edge.HasCode(err, api.CodeInvalid) {
			_, encodeErr := json.Marshal(filter)
			if err != nil || encodeErr != nil || filter.Limit < 1 || filter.Limit > api.MaxPageSize {
				t.Errorf("it is read as %+v (%v, %v)", filter, err, encodeErr)
			}
		}
		version, err := parseVersion("version", query.Get("version"))
		if !edge.HasCode(err, api.CodeInvalid) {
			want, _ := new(big.Int).SetString(query.Get("version"), 10)
			if err != nil || (version == nil) != (want == nil) || (want != nil && want.Uint64() != *version) {
				t.Errorf("the version is read as %v (%v)", version, err)
			}
		}
	})
}
