package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/testbed"
)

func searching(id any, arguments string) api.Intent {
	return api.Intent{IntentID: fmt.Sprint(id), RunID: "run", Tool: "search", Arguments: []byte(arguments)}
}

// onDisk reports whether any file in the data folder holds some text.
func (w *world) onDisk(text string) (found bool) {
	data := os.DirFS(w.Data)
	_ = fs.WalkDir(data, ".", func(path string, _ fs.DirEntry, _ error) error {
		content, _ := fs.ReadFile(data, path)
		found = found || bytes.Contains(content, []byte(text))
		return nil
	})
	return found
}

func TestAReducedCallsPermitBindsTheLoweredArguments(t *testing.T) {
	t.Parallel()
	w := start(t, `{name: depth, per: [run], max_calls: 1, on_limit: reduce, reduce: {limit: 5}, hard_max: {calls: 2}}`)
	key, verifier := w.bot(), client.NewVerifier(w.URL)
	const asked, lowered = `{"q":"canary","limit":50}`, `{"limit":5,"q":"canary"}`
	equal(t, "within the limit", string(must(w.as(key).Ask(t.Context(), searching(1, asked))).Arguments), "")
	decision := must(w.as(key).Ask(t.Context(), searching(2, asked)))
	equal(t, "past it", string(decision.Arguments), lowered)
	_, err := verifier.Verify(t.Context(), decision.Permit, "search", []byte(asked))
	equal(t, "with the arguments that were asked for", err, client.ErrOtherArguments)
	must(verifier.Verify(t.Context(), decision.Permit, "search", decision.Arguments))

	w.restart()
	again := must(w.as(key).Decision(t.Context(), "2"))
	equal(t, "after a restart", again.Permit+string(again.Arguments), decision.Permit+lowered)
	equal(t, "past the hard max", must(w.as(key).Ask(t.Context(), searching(3, asked))).Reason, api.ReasonLimitReached)
	equal(t, "a tool out of scope", must(w.as(key).Ask(t.Context(), intent(4, "run", "other"))).Reason, api.ReasonMissingScope)
	equal(t, "the trail", w.sql("SELECT reduced, limit_name FROM tool_calls WHERE decision = 'allow' ORDER BY sequence"), "false, true,depth")
}

func TestInReadOnlyModeOnlyReadsAndModelsPass(t *testing.T) {
	t.Parallel()
	w := start(t, `{name: day, per: [tenant], window: 24h, max_calls: 1, on_limit: read_only, hard_max: {calls: 3}}`, noEngine)
	bot := w.as(w.bot())
	model := api.Intent{IntentID: "m", RunID: "run", Operation: api.OperationChat, Model: "small", InputTokens: new(int64)}
	var reasons []api.Reason
	for _, asked := range []api.Intent{intent(1, "run", "ticket"), intent(2, "run", "ticket"), intent(3, "run", "search"), model, intent(4, "run", "search")} {
		reasons = append(reasons, must(bot.Ask(t.Context(), asked)).Reason)
	}
	equal(t, "reasons", fmt.Sprintf("%q", reasons), `["" "read_only_mode" "" "" "limit_reached"]`)
}

func TestQueuedCallsAreAdmittedInOrderAlsoAfterKillNine(t *testing.T) {
	t.Parallel()
	// The limit is raised where a test would otherwise race against its window.
	limit := func(window string, calls int) string {
		return fmt.Sprintf("{name: rate, per: [key], window: %s, max_calls: %d, on_limit: queue}", window, calls)
	}
	w := start(t, limit("1h", 1))
	key := w.bot()
	for id, want := range []api.Verdict{api.Allow, api.Pending, api.Pending, api.Pending} {
		decision := must(w.as(key).Ask(t.Context(), searching(id, `{"q":"canary"}`)))
		if decision.Decision != want || (want == api.Pending && (decision.Reason != api.ReasonQueued || decision.RetryAt.IsZero() || decision.Permit != "")) {
			t.Errorf("call %d: %+v", id, decision)
		}
	}
	const kept = `"kind":"arguments"`
	equal(t, "kept, and in the clear", fmt.Sprint(w.onDisk(kept), w.onDisk("canary")), "true false")
	w.Kill()
	w.restart()
	bot, agent := w.as(key), w.connect(key)
	notices := must(agent.SubscribeSync("remit.decisions." + key.KeyID))
	_, body := w.send(key.Secret, "GET /v1/intents/3?wait=50ms", "")
	contains(t, body, `"pending"`)

	w.apply(basePolicy + "limits: [" + limit("1h", 2) + "]")
	ready := decode[api.CloudEvent](string(must(notices.NextMsg(patience)).Data))
	equal(t, "the notice", ready.Type+string(ready.Data), `remit.ready.v1{"intent_id":"1"}`)
	equal(t, "one from further back", must(bot.Decision(t.Context(), "2")).Decision, api.Pending)
	equal(t, "allows before its caller is back", w.sql("SELECT allowed FROM runs"), "1")
	equal(t, "the first, over NATS", agent.ask(searching(1, `{"q":"canary"}`)).Decision, api.Allow)

	verifier := client.NewVerifier(w.URL)
	var waiting sync.WaitGroup
	waiting.Go(func() {
		must(verifier.Verify(t.Context(), must(bot.Wait(t.Context(), "2")).Permit, "search", []byte(`{"q":"canary"}`)))
	})
	w.apply(basePolicy + "limits: [" + limit("1h", 3) + "]")
	waiting.Wait()
	w.cli("freeze", "--tool", "search", "--reason", "test")
	equal(t, "one that was frozen while it waited", must(bot.Wait(t.Context(), "3")).Reason, api.ReasonFrozen)
	for _, id := range []string{"1", "2"} {
		must(bot.Complete(t.Context(), id, api.Completion{Outcome: api.OutcomeSuccess}))
	}
	testbed.Eventually(t, "the arguments of closed calls are overwritten", func() bool { return !w.onDisk(kept) })
	equal(t, "rows", w.sql("SELECT decision FROM tool_calls ORDER BY intent_id"), "allow allow allow deny")

	w.apply(basePolicy + "limits: [" + limit("300ms", 1) + "]")
	for range 5 {
		waiting.Go(func() {
			equal(t, "Guard", bot.Guard(t.Context(), intent("", "rated", "quiet"), func(context.Context, *client.Call) error { return nil }), nil)
		})
	}
	waiting.Wait()
	equal(t, "calls less than a window apart", w.sql(`SELECT countIf(gap < 300), count() FROM (SELECT arrayJoin(arrayPopFront(arrayDifference(
		arraySort(groupArray(toUnixTimestamp64Milli(time)))))) AS gap FROM events WHERE run_id = 'rated' AND type = 'remit.budget.reserved.v1')`), "0,4")
}

func TestWebhooksAreSignedRetriedAndOutliveARestart(t *testing.T) {
	t.Parallel()
	const secret = "whsec_c2VjcmV0LW9mLXRoZS13ZWJob29rcw=="
	var mu sync.Mutex
	var attempts, delivered []string
	accepting := false
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		body := must(io.ReadAll(r.Body))
		if err := must(standardwebhooks.NewWebhook(secret)).Verify(body, r.Header); err != nil {
			t.Error(err)
		}
		if r.URL.Path == "/alerts" {
			attempts = append(attempts, r.Header.Get("Webhook-Id"))
		}
		if !accepting || r.URL.Path != "/alerts" {
			http.Error(w, "canary", http.StatusBadGateway)
			return
		}
		delivered = append(delivered, string(body))
	}))
	defer receiver.Close()
	locked := func(check func() bool) func() bool {
		return func() bool { mu.Lock(); defer mu.Unlock(); return check() }
	}

	w := start(t, "", "REMIT_SECRET_ALERTS="+secret)
	w.apply(basePolicy + strings.ReplaceAll(`limits: [{name: day, per: [tenant], window: 24h, max_calls: 4, warn_at: 0.5}]
webhooks:
  - {url: URL/alerts, credential: alerts, events: [limit.warned, freeze.set]}
  - {url: URL/broken, credential: alerts, events: [freeze.set]}
  - {url: URL/unsigned, credential: unset, events: [freeze.set]}`, "URL", receiver.URL))
	bot := w.as(w.bot())
	for id := range 4 {
		must(bot.Ask(t.Context(), intent(id, "run", "search")))
	}
	w.cli("freeze", "--all", "--reason", "canary")
	testbed.Eventually(t, "each is tried again", locked(func() bool { return len(attempts) >= 4 }))
	w.Kill()
	locked(func() bool { accepting = true; return true })()
	w.Env = append(w.Env, "REMIT_DELIVERY_PATIENCE=1s")
	w.restart()
	testbed.Eventually(t, "the others are given up", func() bool {
		return w.sql("SELECT cause FROM failed_deliveries ORDER BY destination") == "it answered 502 REMIT_SECRET_UNSET is not set"
	})
	testbed.Eventually(t, "both are recorded", func() bool {
		return w.sql("SELECT count() FROM events WHERE type = 'remit.webhook.delivered.v1'") == "2"
	})
	w.restart()
	w.sql("SELECT 1")

	mu.Lock()
	defer mu.Unlock()
	slices.Sort(attempts)
	equal(t, "deliveries, and their ids", fmt.Sprint(len(delivered), len(slices.Compact(attempts))), "2 2")
	contains(t, fmt.Sprint(delivered), "remit.freeze.set.v1", "remit.limit.warned.v1", `"remaining_calls":2`)
	equal(t, "free text is sent or logged", strings.Contains(fmt.Sprint(delivered)+w.cli("log", "export"), "canary"), false)
}
