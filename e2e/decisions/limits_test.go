package decisions_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestAReducedCallsPermitBindsTheLoweredArguments(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, `{name: depth, per: [run], max_calls: 1, on_limit: reduce, reduce: {limit: 5}, hard_max: {calls: 2}}`)
	key := s.NewBot()
	verifier := client.NewVerifier(s.URL)
	const asked, lowered = `{"q":"canary","limit":50}`, `{"limit":5,"q":"canary"}`
	testkit.Equal(t, "within the limit", string(testbed.Must(s.As(key).Ask(t.Context(), testkit.SearchIntent(1, asked))).Arguments), "")
	decision := testbed.Must(s.As(key).Ask(t.Context(), testkit.SearchIntent(2, asked)))
	testkit.Equal(t, "past it", string(decision.Arguments), lowered)
	_, err := verifier.Verify(t.Context(), decision.Permit, "search", []byte(asked))
	testkit.Equal(t, "with the arguments that were asked for", err, client.ErrOtherArguments)
	testbed.Must(verifier.Verify(t.Context(), decision.Permit, "search", decision.Arguments))

	s.Restart()
	again := testbed.Must(s.As(key).Decision(t.Context(), "2"))
	testkit.Equal(t, "after a restart", again.Permit+string(again.Arguments), decision.Permit+lowered)
	testkit.Equal(t, "past the hard max",
		testbed.Must(s.As(key).Ask(t.Context(), testkit.SearchIntent(3, asked))).Reason, api.ReasonLimitReached)
	testkit.Equal(t, "a tool out of scope",
		testbed.Must(s.As(key).Ask(t.Context(), testkit.Intent(4, "run", "other"))).Reason, api.ReasonMissingScope)
	testkit.Equal(t, "the trail",
		s.SQL("SELECT reduced, limit_name FROM tool_calls WHERE decision = 'allow' ORDER BY sequence"), "false, true,depth")
}

func TestInReadOnlyModeOnlyReadsAndModelsPass(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t,
		`{name: day, per: [tenant], window: 24h, max_calls: 1, on_limit: read_only, hard_max: {calls: 3}}`, testkit.NoEngine)
	bot := s.As(s.NewBot())
	model := api.Intent{IntentID: "m", RunID: "run", Operation: api.OperationChat, Model: "small", InputTokens: new(int64)}
	var reasons []api.Reason
	for _, asked := range []api.Intent{
		testkit.Intent(1, "run", "ticket"), testkit.Intent(2, "run", "ticket"),
		testkit.Intent(3, "run", "search"), model, testkit.Intent(4, "run", "search"),
	} {
		reasons = append(reasons, testbed.Must(bot.Ask(t.Context(), asked)).Reason)
	}
	testkit.Equal(t, "reasons", fmt.Sprintf("%q", reasons), `["" "read_only_mode" "" "" "limit_reached"]`)
}

func TestQueuedCallsAreAdmittedInOrderAlsoAfterKillNine(t *testing.T) {
	t.Parallel()
	// The test admits queued calls by raising the limit, since waiting for the window would be a race.
	limit := func(window string, calls int) string {
		return fmt.Sprintf("{name: rate, per: [key], window: %s, max_calls: %d, on_limit: queue}", window, calls)
	}
	s := testkit.Start(t, limit("1h", 1))
	key := s.NewBot()
	for id, want := range []api.Verdict{api.Allow, api.Pending, api.Pending, api.Pending} {
		decision := testbed.Must(s.As(key).Ask(t.Context(), testkit.SearchIntent(id, `{"q":"canary"}`)))
		if decision.Decision != want || (want == api.Pending && (decision.Reason != api.ReasonQueued ||
			decision.RetryAt.IsZero() || decision.Permit != "")) {
			t.Errorf("call %d: %+v", id, decision)
		}
	}
	const kept = `"kind":"arguments"`
	testkit.Equal(t, "kept, and in the clear", fmt.Sprint(s.OnDisk(kept), s.OnDisk("canary")), "true false")
	s.Kill()
	s.Restart()
	bot := s.As(key)
	agent := s.ConnectNATS(key)
	notices := testbed.Must(agent.SubscribeSync("remit.decisions." + key.KeyID))
	_, body := s.Send(key.Secret, "GET /v1/intents/3?wait=50ms", "")
	testkit.Contains(t, body, `"pending"`)

	s.Apply(testkit.BasePolicy + "limits: [" + limit("1h", 2) + "]")
	ready := testkit.Decode[api.CloudEvent](string(testbed.Must(notices.NextMsg(testkit.Timeout)).Data))
	testkit.Equal(t, "the notice", ready.Type+string(ready.Data), `remit.ready.v1{"intent_id":"1"}`)
	testkit.Equal(t, "one from further back", testbed.Must(bot.Decision(t.Context(), "2")).Decision, api.Pending)
	testkit.Equal(t, "allows before its caller is back", s.SQL("SELECT allowed FROM runs"), "1")
	testkit.Equal(t, "the first, over NATS", agent.Ask(testkit.SearchIntent(1, `{"q":"canary"}`)).Decision, api.Allow)

	verifier := client.NewVerifier(s.URL)
	var waiting sync.WaitGroup
	waiting.Go(func() {
		testbed.Must(verifier.Verify(t.Context(), testbed.Must(bot.Wait(t.Context(), "2")).Permit, "search", []byte(`{"q":"canary"}`)))
	})
	s.Apply(testkit.BasePolicy + "limits: [" + limit("1h", 3) + "]")
	waiting.Wait()
	s.CLI("freeze", "--tool", "search", "--reason", "test")
	testkit.Equal(t, "one that was frozen while it waited", testbed.Must(bot.Wait(t.Context(), "3")).Reason, api.ReasonFrozen)
	for _, id := range []string{"1", "2"} {
		testbed.Must(bot.Complete(t.Context(), id, api.Completion{Outcome: api.OutcomeSuccess}))
	}
	testbed.Eventually(t, "the arguments of closed calls are overwritten", func() bool { return !s.OnDisk(kept) })
	testkit.Equal(t, "rows", s.SQL("SELECT decision FROM tool_calls ORDER BY intent_id"), "allow allow allow deny")

	s.Apply(testkit.BasePolicy + "limits: [" + limit("300ms", 1) + "]")
	for range 5 {
		waiting.Go(func() {
			testkit.Equal(t, "Guard",
				bot.Guard(t.Context(), testkit.Intent("", "rated", "quiet"), func(context.Context, *client.Call) error { return nil }), nil)
		})
	}
	waiting.Wait()
	testkit.Equal(t, "calls less than a window apart",
		s.SQL(`SELECT countIf(gap < 300), count() FROM (SELECT arrayJoin(arrayPopFront(arrayDifference(
		arraySort(groupArray(toUnixTimestamp64Milli(time)))))) AS gap FROM events WHERE run_id = 'rated' AND type = 'remit.budget.reserved.v1')`), "0,4")
}
