package decisions_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestParallelCallsNeverPassALimit(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t,
		`{name: calls, tools: [search], per: [run], max_calls: 10}, {name: cost, tools: [ticket], per: [run], max_cost_usd: 100}`)
	key := s.NewBot()
	overHTTP := s.As(key)
	overNATS := s.ConnectNATS(key)
	testbed.Must(overHTTP.Ask(t.Context(), testkit.Intent("opener", "begun", "quiet")))
	for _, call := range [][2]string{{"begun", "search"}, {"new-1", "search"}, {"new-2", "ticket"}} {
		testkit.Equal(t, fmt.Sprint("allows of ", call), testkit.CountPermits(t, 200, func(i int) *api.Decision {
			asked := testkit.Intent(fmt.Sprint(call[0], i), call[0], call[1])
			if i%2 == 0 {
				return overNATS.Ask(asked)
			}
			return testbed.Must(overHTTP.Ask(t.Context(), asked))
		}), 10)
	}
	testkit.Equal(t, "ClickHouse", s.SQL("SELECT decision, count() FROM tool_calls GROUP BY ALL ORDER BY ALL"), "allow,31 deny,570")
}

func TestParallelRetriesGetOneOutcomeAndCountOnce(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, `{name: cost, per: [run], max_cost_usd: 100}`)
	key := s.NewBot()
	bot := s.As(key)
	var permits sync.Map
	var firsts atomic.Int32
	testkit.CountPermits(t, 50, func(int) *api.Decision {
		decision := testbed.Must(bot.Ask(t.Context(), testkit.Intent("same", "run", "ticket")))
		permits.Store(decision.Permit, true)
		if !decision.Replayed {
			firsts.Add(1)
		}
		return decision
	})
	permits.Range(func(permit, _ any) bool {
		testkit.Equal(t, "permit", permit, any(testbed.Must(bot.Decision(t.Context(), "same")).Permit))
		return true
	})
	testkit.Equal(t, "answers that were not replayed", firsts.Load(), 1)
	testkit.Equal(t, "other content",
		s.Status(key.Secret, "POST /v1/intents", `{"intent_id":"same","run_id":"run","tool":"ticket","arguments":{"subject":"x"}}`), 409)

	for n, report := range []string{`{"outcome":"success","cost_usd":7}`, `{"cost_usd":"7.00","outcome":"success"}`} {
		_, receipt := s.Send(key.Secret, "POST /v1/intents/same/complete", report)
		testkit.Contains(t, receipt, `"cost_usd":"7"`, fmt.Sprintf(`"replayed":%t`, n > 0))
	}
	testkit.Equal(t, "another report", s.Status(key.Secret, "POST /v1/intents/same/complete", `{"outcome":"success","cost_usd":1}`), 409)
	testkit.Equal(t, "permit after completion", testbed.Must(bot.Ask(t.Context(), testkit.Intent("same", "run", "ticket"))).Permit, "")
	testkit.Equal(t, "spent", testbed.Must(bot.Budgets(t.Context(), "run", client.Page{})).Items[0].SpentUSD.String(), "7")
	testkit.Equal(t, "events", s.SQL("SELECT type FROM events WHERE run_id = 'run' ORDER BY position"),
		"remit.intent.cleared.v1 remit.budget.reserved.v1 remit.budget.settled.v1")
}

func TestNothingThatACallerSawIsLostToKillNine(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, `{name: calls, per: [run], max_calls: 15}`)
	key := s.NewBot()
	body := func(n int64) string {
		return fmt.Sprintf(`{"intent_id":"%d","run_id":"run-%d","tool":"%s"}`, n, n/20, []string{"other", "search"}[min(n%9, 1)])
	}
	var mu sync.Mutex
	var asked atomic.Int64
	seen := map[int64]api.Decision{}

	for round := 1; round <= 3; round++ {
		var callers sync.WaitGroup
		bot := s.As(key)
		ctx, stop := context.WithCancel(t.Context())
		for range 32 {
			callers.Go(func() {
				for ctx.Err() == nil {
					n := asked.Add(1)
					if decision, err := bot.Ask(ctx, testkit.Decode[api.Intent](body(n))); err == nil {
						mu.Lock()
						seen[n] = *decision
						mu.Unlock()
					}
				}
			})
		}
		testbed.Eventually(t, "the load is up", func() bool { return asked.Load() > int64(round*500) })
		s.Kill()
		stop()
		callers.Wait()
		s.Restart()
	}

	// Every intent is sent again, also those whose answer never came.
	var want []string
	var callers sync.WaitGroup
	bot := s.As(key)
	for caller := range int64(16) {
		callers.Go(func() {
			for n := caller + 1; n <= asked.Load(); n += 16 {
				again := *testbed.Must(bot.Ask(t.Context(), testkit.Decode[api.Intent](body(n))))
				if first, saw := seen[n]; saw {
					first.Replayed = true
					if !reflect.DeepEqual(first, again) {
						t.Errorf("intent %d was answered %+v, and is now %+v", n, first, again)
					}
				}
				mu.Lock()
				want = append(want, fmt.Sprint(n, ",", again.Decision))
				mu.Unlock()
			}
		})
	}
	callers.Wait()
	got := strings.Fields(s.SQL("SELECT intent_id, decision FROM tool_calls"))
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) || len(seen) < 1000 {
		t.Errorf("ClickHouse has %d decisions, for %d intents, of which callers saw %d before a kill", len(got), len(want), len(seen))
	}
	testkit.Equal(t, "most allows in a run", s.SQL("SELECT max(allowed) FROM runs"), "15")
	testkit.Equal(t, "calls with other than one decision event", s.SQL(`SELECT count() FROM (SELECT call_id FROM events
		WHERE NOT void AND type IN ('remit.intent.denied.v1', 'remit.budget.reserved.v1', 'remit.budget.refused.v1')
		GROUP BY call_id HAVING count() != 1)`), "0")
	verified := testkit.Decode[map[string]any](s.CLI("log", "verify", "--json"))
	testkit.Equal(t, "events", s.SQL(fmt.Sprintf("SELECT count() FROM events WHERE position <= %.0f", verified["commits"])),
		fmt.Sprint(verified["events"]))
}

func TestAChangeTakesEffectAtOnce(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "", testkit.NoEngine)
	ctx, stop := context.WithCancel(t.Context())
	var load sync.WaitGroup
	defer load.Wait()
	defer stop()
	var ids atomic.Int64
	busy := s.As(s.NewBot())
	root := s.Root()
	for range 8 { // keeps authorization behind the log
		load.Go(func() {
			for ctx.Err() == nil {
				_, _ = busy.Ask(ctx, testkit.Intent(ids.Add(1), "load", "quiet"))
			}
		})
	}

	policies := map[api.Reason]string{
		"": testkit.BasePolicy, api.ReasonMissingScope: strings.Replace(testkit.BasePolicy, "tool:search, ", "", 1),
	}
	for range 15 {
		key := s.NewBot()
		bot := s.As(key)
		reason := func() api.Reason {
			return testbed.Must(bot.Ask(ctx, testkit.Intent(ids.Add(1), "run", "search"))).Reason
		}
		for _, want := range slices.Backward(slices.Sorted(maps.Keys(policies))) {
			s.Apply(policies[want])
			testkit.Equal(t, "after apply", reason(), want)
		}
		testbed.Must(bot.Ask(ctx, testkit.Intent("earlier", "run", "search")))
		freeze := testbed.Must(root.Freeze(ctx, api.FreezeRequest{FreezeTarget: api.FreezeTarget{Tool: "search"}, Reason: "test"}))
		testkit.Equal(t, "an earlier permit after a freeze",
			testbed.Must(bot.Ask(ctx, testkit.Intent("earlier", "run", "search"))).Permit, "")
		testkit.Equal(t, "after a freeze", reason(), api.ReasonFrozen)
		testbed.Must(root.Unfreeze(ctx, freeze.FreezeID))
		testkit.Equal(t, "after it is lifted", reason(), "")
		testbed.Must(root.RevokeKey(ctx, key.KeyID))
		testkit.Equal(t, "after a revocation",
			s.Status(key.Secret, "POST /v1/intents", `{"intent_id":"x","run_id":"run","tool":"search"}`), http.StatusUnauthorized)
	}
}

func TestAHoldThatNobodyCompletesIsChargedAndCanBeCorrected(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, `{name: cost, per: [run], max_cost_usd: 100}`, "REMIT_HOLD_GRACE=1ms")
	key := s.NewBot()
	testbed.Must(s.As(key).Ask(t.Context(), testkit.Intent("silent", "run", "ticket")))
	s.Restart()
	const trail = "SELECT outcome, cost_usd, estimated, over_hold FROM tool_calls"
	testbed.Eventually(t, "the hold is charged", func() bool { return s.SQL(trail) == "expired,10,true,false" })
	testbed.Must(s.As(key).Complete(t.Context(), "silent", api.Completion{Outcome: api.OutcomeTimeout, CostUSD: new(250 * api.Dollar)}))
	testkit.Equal(t, "the trail", s.SQL(trail), "timeout,250,false,true")
	testkit.Contains(t, s.CLI("budgets", "--run-id", "run", "--json"), `"spent_usd": "250"`, `"remaining_usd": "0"`)
}

func TestATenantsKeySeesOnlyThatTenant(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, `{name: cost, per: [run], max_cost_usd: 100}`)
	ours := s.NewBot()
	sameTenant := s.NewBot()
	theirs := s.CreateKey(api.Grant{Tenant: "globex", Role: "bot"})
	auditor := s.CreateKey(api.Grant{Tenant: "globex", Scopes: []string{"admin:audit", "admin:policy", "admin:keys"}})
	testbed.Must(s.As(ours).Ask(t.Context(), testkit.Intent("a", "ours", "search")))
	testbed.Must(s.As(ours).Ask(t.Context(), testkit.Intent("b", "both", "search")))
	testbed.Must(s.As(theirs).Ask(t.Context(), testkit.Intent("b", "both", "ticket")))
	for _, test := range []struct {
		secret, request string
		status          int
	}{
		{ours.Secret, "GET /v1/runs/ours", 200}, {ours.Secret, "GET /v1/budgets?run_id=ours", 200},
		{sameTenant.Secret, "GET /v1/runs/ours", 404}, {sameTenant.Secret, "GET /v1/budgets?run_id=ours", 404},
		{sameTenant.Secret, "GET /v1/intents/a", 404},
		{auditor.Secret, "GET /v1/runs/ours", 404}, {auditor.Secret, "GET /v1/runs/ours?tenant=acme", 404},
		{auditor.Secret, "GET /v1/budgets?run_id=ours", 404},
		{auditor.Secret, "DELETE /v1/keys/" + ours.KeyID, 404},
		{auditor.Secret, "GET /v1/policy", 403}, {auditor.Secret, "GET /v1/log", 403},
		{auditor.Secret, "POST /v1/query", 403}, {auditor.Secret, "POST /v1/signing-keys", 403},
		{auditor.Secret, "GET /v1/log/checkpoint", 403},
		{ours.Secret, "GET /v1/runs", 403}, {ours.Secret, "POST /v1/keys", 403},
		{ours.Secret, "POST /v1/freezes", 403}, {ours.Secret, "PUT /v1/policy", 403},
		{s.RootKey, "GET /v1/runs/both", 422}, {s.RootKey, "GET /v1/budgets?run_id=both", 422},
		{s.RootKey, "GET /v1/runs/both?tenant=acme", 200},
	} {
		testkit.Equal(t, test.request, s.Status(test.secret, test.request, "{}"), test.status)
	}
	runs := testbed.Must(s.As(auditor).Runs(t.Context(), true, client.Page{})).Items
	testkit.Equal(t, "the runs that it lists", fmt.Sprint(len(runs), runs[0].Tenant, runs[0].HeldUSD), "1globex10")
}
