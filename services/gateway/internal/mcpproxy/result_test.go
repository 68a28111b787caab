package mcpproxy

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/testbed"
)

const testSecret = "the-tools-secret"

func TestSetAPIResponse(t *testing.T) {
	for _, test := range []struct {
		name              string
		status            int
		contentType, body string
		wantOutcome       api.Outcome
		wantResult        string
	}{
		{"JSON", 200, "", `{"a":1}`, api.OutcomeSuccess, `{"a":1}`},
		{"text", 201, "", `done`, api.OutcomeSuccess, `"done"`},
		{"Latin-1", 200, "text/plain; charset=iso-8859-1", "caf\xe9", api.OutcomeSuccess, `"café"`},
		{"UTF-8 that is declared as Latin-1", 200, "text/plain; charset=iso-8859-1", "café", api.OutcomeSuccess, `"café"`},
		{"the credential", 200, "", `{"a":"` + testSecret + `"}`, api.OutcomeSuccess, `{"a":"[redacted]"}`},
		{"a redirect", 302, "", `moved`, api.OutcomeError, ``},
		{"an error", 500, "", `bad ` + testSecret, api.OutcomeError, `"bad [redacted]"`},
		{"too large", 200, "", strings.Repeat("a", maxResponseBytes+1), api.OutcomeError, ``},
		{"a bad gateway", 502, "", `x`, "", ``},
		{"a gateway's timeout", 504, "", `x`, "", ``},
	} {
		var r callResult
		r.setAPIResponse(test.status, test.contentType, []byte(test.body), testSecret)
		isLost := r.Reason == api.ReasonOutcomeUnknown
		if r.Outcome != test.wantOutcome || string(r.Result) != test.wantResult || isLost != (test.wantOutcome == "") {
			t.Errorf("%s: got %q, %q and %.80s", test.name, r.Outcome, r.Reason, r.Result)
		}
	}
}

func TestSetMCPResponse(t *testing.T) {
	withCost := func(cost string) string { return `{"_meta":{"` + api.CostMeta + `":` + cost + `}}` }
	quarter := testbed.Must(api.ParseUSD("0.25"))
	for _, test := range []struct {
		response    string
		wantOutcome api.Outcome
		wantCost    *api.USD
	}{
		{`{}`, api.OutcomeSuccess, nil},
		{`{"isError":false}`, api.OutcomeSuccess, nil},
		{`{"isError":null}`, api.OutcomeSuccess, nil},
		{`{"isError":true}`, api.OutcomeError, nil},
		{`{"isError":1}`, api.OutcomeError, nil},
		{`{"a":[redacted]}`, api.OutcomeError, nil},
		{withCost(`0.25`), api.OutcomeSuccess, &quarter},
		{withCost(`"0.25"`), api.OutcomeSuccess, &quarter},
		{withCost(`-1`), api.OutcomeSuccess, nil},
		{withCost(`"free"`), api.OutcomeSuccess, nil},
		{withCost(`999999999999`), api.OutcomeSuccess, nil},
	} {
		var r callResult
		r.setMCPResponse([]byte(test.response))
		if r.Outcome != test.wantOutcome || !reflect.DeepEqual(r.completion.CostUSD, test.wantCost) {
			t.Errorf("%s: got %q and the cost %v", test.response, r.Outcome, r.completion.CostUSD)
		}
	}
}

func TestReport(t *testing.T) {
	quarter := testbed.Must(api.ParseUSD("0.25"))
	variablePrice := &policy.ToolRules{Tool: new(policy.Tool)}
	fixedPrice := &policy.ToolRules{Tool: &policy.Tool{CostPerCallUSD: new(api.USD)}}
	reportCost := func(r *callResult) {
		r.Outcome = api.OutcomeSuccess
		r.setReported("0.25", "")
	}
	lose := func(contextErr error) func(*callResult) {
		return func(r *callResult) {
			r.setOutcomeUnknown(errors.New("no answer for " + testSecret))
			r.explainLoss(contextErr, time.Second)
		}
	}
	for _, test := range []struct {
		name        string
		tool        *policy.ToolRules
		happen      func(*callResult)
		wantOutcome api.Outcome
		// wantCost is nil if the ledger is to charge the hold.
		wantCost *api.USD
	}{
		{"a reported cost", variablePrice, reportCost, api.OutcomeSuccess, &quarter},
		{"a fixed price wins", fixedPrice, reportCost, api.OutcomeSuccess, nil},
		{"not run", nil, func(r *callResult) { r.setNotRun("") }, api.OutcomeNotRun, new(api.USD)},
		{"lost", variablePrice, lose(nil), "", nil},
		{"timed out", variablePrice, lose(context.DeadlineExceeded), api.OutcomeTimeout, nil},
		{"cancelled", variablePrice, lose(context.Canceled), api.OutcomeError, nil},
	} {
		var r callResult
		test.happen(&r)
		got, measured := r.report(test.tool, testSecret)
		if got.Outcome != test.wantOutcome || !reflect.DeepEqual(got.CostUSD, test.wantCost) || strings.Contains(got.Error, testSecret) {
			t.Errorf("%s: got %+v", test.name, got)
		}
		if isUnused := measured.Uses != nil && *measured.Uses == 0; isUnused != (test.wantOutcome == api.OutcomeNotRun) {
			t.Errorf("%s: it is measured as %+v", test.name, measured)
		}
	}
}

func TestReplay(t *testing.T) {
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	cache := newResultCache()
	key := func(intentID string) events.IntentKey { return events.IntentKey{KeyID: "key", IntentID: intentID} }
	cache.reserve(key("kept"))(&callResult{Decision: api.Decision{Decision: api.Allow, Result: []byte(`7`)}})
	cache.reserve(key("lost"))(&callResult{Decision: api.Decision{Decision: api.Allow, Reason: api.ReasonOutcomeUnknown}})
	cache.reserve(key("running"))

	for _, test := range []struct {
		ctx         context.Context
		intentID    string
		recorded    api.Outcome
		wantDenied  bool
		wantMessage string
		wantResult  string
	}{
		{ctx: t.Context(), intentID: "kept", recorded: api.OutcomeSuccess, wantResult: `7`},
		{ctx: t.Context(), intentID: "lost", wantDenied: true},
		{ctx: gone, intentID: "running", wantDenied: true, wantMessage: "may have run"},
		{ctx: t.Context(), intentID: "elsewhere", recorded: api.OutcomeSuccess, wantMessage: "no longer kept"},
		{ctx: t.Context(), intentID: "elsewhere", recorded: api.OutcomeNotRun, wantMessage: "a new intent_id"},
		{ctx: t.Context(), intentID: "elsewhere", recorded: api.OutcomeTimeout, wantDenied: true, wantMessage: "may have run"},
	} {
		got := cache.replay(test.ctx, key(test.intentID), api.Decision{Decision: api.Allow, Outcome: test.recorded})
		isDenied := got.Decision.Decision == api.Deny
		hasMessage := strings.Contains(got.Message, test.wantMessage)
		if !got.Replayed || isDenied != test.wantDenied || !hasMessage || string(got.Result) != test.wantResult {
			t.Errorf("%s, recorded as %q: got %+v", test.intentID, test.recorded, got.Decision)
		}
	}
}
