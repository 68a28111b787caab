package e2e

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
	"github.com/remit-gateway/remit/internal/testbed"
)

// allows asks n times at once, and counts the permits.
func allows(t *testing.T, n int, ask func(int) *api.Decision) int {
	var allowed atomic.Int32
	var callers sync.WaitGroup
	begin := make(chan struct{})
	for i := range n {
		callers.Go(func() {
			<-begin
			if decision := ask(i); decision.Permit != "" {
				allowed.Add(1)
			} else if decision.Reason != api.ReasonLimitReached || decision.Limit == "" || decision.Continuation == nil {
				t.Errorf("got %+v", decision)
			}
		})
	}
	close(begin)
	callers.Wait()
	return int(allowed.Load())
}

func TestParallelCallsNeverPassALimit(t *testing.T) {
	t.Parallel()
	w := start(t, `{name: calls, tools: [search], per: [run], max_calls: 10}, {name: cost, tools: [ticket], per: [run], max_cost_usd: 100}`)
	key := w.bot()
	overHTTP, overNATS := w.as(key), w.connect(key)
	must(overHTTP.Ask(t.Context(), intent("opener", "begun", "quiet")))
	for _, call := range [][2]string{{"begun", "search"}, {"new-1", "search"}, {"new-2", "ticket"}} {
		equal(t, fmt.Sprint("allows of ", call), allows(t, 200, func(i int) *api.Decision {
			asked := intent(fmt.Sprint(call[0], i), call[0], call[1])
			if i%2 == 0 {
				return overNATS.ask(asked)
			}
			return must(overHTTP.Ask(t.Context(), asked))
		}), 10)
	}
	equal(t, "ClickHouse", w.sql("SELECT decision, count() FROM tool_calls GROUP BY ALL ORDER BY ALL"), "allow,31 deny,570")
}

func TestParallelRetriesGetOneOutcomeAndCountOnce(t *testing.T) {
	t.Parallel()
	w := start(t, `{name: cost, per: [run], max_cost_usd: 100}`)
	key := w.bot()
	bot := w.as(key)
	var permits sync.Map
	var firsts atomic.Int32
	allows(t, 50, func(int) *api.Decision {
		decision := must(bot.Ask(t.Context(), intent("same", "run", "ticket")))
		if permits.Store(decision.Permit, true); !decision.Replayed {
			firsts.Add(1)
		}
		return decision
	})
	permits.Range(func(permit, _ any) bool {
		equal(t, "permit", permit, any(must(bot.Decision(t.Context(), "same")).Permit))
		return true
	})
	equal(t, "answers that were not replayed", firsts.Load(), 1)
	equal(t, "other content", w.status(key.Secret, "POST /v1/intents", `{"intent_id":"same","run_id":"run","tool":"ticket","arguments":{"subject":"x"}}`), 409)

	for n, report := range []string{`{"outcome":"success","cost_usd":7}`, `{"cost_usd":"7.00","outcome":"success"}`} {
		_, receipt := w.send(key.Secret, "POST /v1/intents/same/complete", report)
		contains(t, receipt, `"cost_usd":"7"`, fmt.Sprintf(`"replayed":%t`, n > 0))
	}
	equal(t, "another report", w.status(key.Secret, "POST /v1/intents/same/complete", `{"outcome":"success","cost_usd":1}`), 409)
	equal(t, "permit after completion", must(bot.Ask(t.Context(), intent("same", "run", "ticket"))).Permit, "")
	equal(t, "spent", must(bot.Budgets(t.Context(), "run", client.Page{})).Items[0].SpentUSD.String(), "7")
	equal(t, "events", w.sql("SELECT type FROM events WHERE run_id = 'run' ORDER BY position"),
		"remit.intent.cleared.v1 remit.budget.reserved.v1 remit.budget.settled.v1")
}

func TestNothingThatACallerSawIsLostToKillNine(t *testing.T) {
	t.Parallel()
	w := start(t, `{name: calls, per: [run], max_calls: 15}`)
	key := w.bot()
	body := func(n int64) string {
		return fmt.Sprintf(`{"intent_id":"%d","run_id":"run-%d","tool":"%s"}`, n, n/20, []string{"other", "search"}[min(n%9, 1)])
	}
	var mu sync.Mutex
	var asked atomic.Int64
	seen := map[int64]api.Decision{}

	for round := 1; round <= 3; round++ {
		var callers sync.WaitGroup
		bot := w.as(key)
		ctx, stop := context.WithCancel(t.Context())
		for range 32 {
			callers.Go(func() {
				for ctx.Err() == nil {
					n := asked.Add(1)
					if decision, err := bot.Ask(ctx, decode[api.Intent](body(n))); err == nil {
						mu.Lock()
						seen[n] = *decision
						mu.Unlock()
					}
				}
			})
		}
		testbed.Eventually(t, "the load is up", func() bool { return asked.Load() > int64(round*500) })
		w.Kill()
		stop()
		callers.Wait()
		w.restart()
	}

	// Every intent is sent again, also those whose answer never came.
	var want []string
	var callers sync.WaitGroup
	bot := w.as(key)
	for caller := range int64(16) {
		callers.Go(func() {
			for n := caller + 1; n <= asked.Load(); n += 16 {
				again := *must(bot.Ask(t.Context(), decode[api.Intent](body(n))))
				if first, saw := seen[n]; saw {
					if first.Replayed = true; !reflect.DeepEqual(first, again) {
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
	got := strings.Fields(w.sql("SELECT intent_id, decision FROM tool_calls"))
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) || len(seen) < 1000 {
		t.Errorf("ClickHouse has %d decisions, for %d intents, of which callers saw %d before a kill", len(got), len(want), len(seen))
	}
	equal(t, "most allows in a run", w.sql("SELECT max(allowed) FROM runs"), "15")
	equal(t, "calls with other than one decision event", w.sql(`SELECT count() FROM (SELECT call_id FROM events
		WHERE NOT void AND type IN ('remit.intent.denied.v1', 'remit.budget.reserved.v1', 'remit.budget.refused.v1')
		GROUP BY call_id HAVING count() != 1)`), "0")
	verified := decode[map[string]any](w.cli("log", "verify", "--json"))
	equal(t, "events", w.sql(fmt.Sprintf("SELECT count() FROM events WHERE position <= %.0f", verified["commits"])), fmt.Sprint(verified["events"]))
}

func TestAChangeBindsAtOnce(t *testing.T) {
	t.Parallel()
	w := start(t, "", noEngine)
	ctx, stop := context.WithCancel(t.Context())
	var load sync.WaitGroup
	defer load.Wait()
	defer stop()
	var ids atomic.Int64
	busy, root := w.as(w.bot()), w.root()
	for range 8 { // keeps authorization behind the log
		load.Go(func() {
			for ctx.Err() == nil {
				_, _ = busy.Ask(ctx, intent(ids.Add(1), "load", "quiet"))
			}
		})
	}

	policies := map[api.Reason]string{"": basePolicy, api.ReasonMissingScope: strings.Replace(basePolicy, "tool:search, ", "", 1)}
	for range 15 {
		key := w.bot()
		bot := w.as(key)
		reason := func() api.Reason { return must(bot.Ask(ctx, intent(ids.Add(1), "run", "search"))).Reason }
		for _, want := range slices.Backward(slices.Sorted(maps.Keys(policies))) {
			w.apply(policies[want])
			equal(t, "after apply", reason(), want)
		}
		must(bot.Ask(ctx, intent("earlier", "run", "search")))
		freeze := must(root.Freeze(ctx, api.FreezeRequest{FreezeTarget: api.FreezeTarget{Tool: "search"}, Reason: "test"}))
		equal(t, "an earlier permit after a freeze", must(bot.Ask(ctx, intent("earlier", "run", "search"))).Permit, "")
		equal(t, "after a freeze", reason(), api.ReasonFrozen)
		must(root.Unfreeze(ctx, freeze.FreezeID))
		equal(t, "after it is lifted", reason(), "")
		must(root.RevokeKey(ctx, key.KeyID))
		equal(t, "after a revocation", w.status(key.Secret, "POST /v1/intents", `{"intent_id":"x","run_id":"run","tool":"search"}`), http.StatusUnauthorized)
	}
}

func TestAHoldThatNobodyCompletesIsChargedAndCanBeCorrected(t *testing.T) {
	t.Parallel()
	w := start(t, `{name: cost, per: [run], max_cost_usd: 100}`, "REMIT_HOLD_GRACE=1ms")
	key := w.bot()
	must(w.as(key).Ask(t.Context(), intent("silent", "run", "ticket")))
	w.restart()
	const trail = "SELECT outcome, cost_usd, estimated, over_hold FROM tool_calls"
	testbed.Eventually(t, "the hold is charged", func() bool { return w.sql(trail) == "expired,10,true,false" })
	must(w.as(key).Complete(t.Context(), "silent", api.Completion{Outcome: api.OutcomeTimeout, CostUSD: new(250 * api.Dollar)}))
	equal(t, "the trail", w.sql(trail), "timeout,250,false,true")
	contains(t, w.cli("budgets", "--run-id", "run", "--json"), `"spent_usd": "250"`, `"remaining_usd": "0"`)
}

func TestATenantsKeySeesOnlyThatTenant(t *testing.T) {
	t.Parallel()
	w := start(t, `{name: cost, per: [run], max_cost_usd: 100}`)
	ours, colleague, theirs := w.bot(), w.bot(), w.key(api.Grant{Tenant: "globex", Role: "bot"})
	auditor := w.key(api.Grant{Tenant: "globex", Scopes: []string{"admin:audit", "admin:policy", "admin:keys"}})
	must(w.as(ours).Ask(t.Context(), intent("a", "ours", "search")))
	must(w.as(ours).Ask(t.Context(), intent("b", "both", "search")))
	must(w.as(theirs).Ask(t.Context(), intent("b", "both", "ticket")))
	for _, test := range []struct {
		secret, request string
		status          int
	}{
		{ours.Secret, "GET /v1/runs/ours", 200}, {ours.Secret, "GET /v1/budgets?run_id=ours", 200},
		{colleague.Secret, "GET /v1/runs/ours", 404}, {colleague.Secret, "GET /v1/budgets?run_id=ours", 404}, {colleague.Secret, "GET /v1/intents/a", 404},
		{auditor.Secret, "GET /v1/runs/ours", 404}, {auditor.Secret, "GET /v1/runs/ours?tenant=acme", 404}, {auditor.Secret, "GET /v1/budgets?run_id=ours", 404},
		{auditor.Secret, "DELETE /v1/keys/" + ours.KeyID, 404}, {auditor.Secret, "GET /v1/policy", 403}, {auditor.Secret, "GET /v1/log", 403},
		{auditor.Secret, "POST /v1/query", 403}, {auditor.Secret, "POST /v1/signing-keys", 403}, {auditor.Secret, "GET /v1/log/checkpoint", 403},
		{ours.Secret, "GET /v1/runs", 403}, {ours.Secret, "POST /v1/keys", 403}, {ours.Secret, "POST /v1/freezes", 403}, {ours.Secret, "PUT /v1/policy", 403},
		{w.RootKey, "GET /v1/runs/both", 422}, {w.RootKey, "GET /v1/budgets?run_id=both", 422}, {w.RootKey, "GET /v1/runs/both?tenant=acme", 200},
	} {
		equal(t, test.request, w.status(test.secret, test.request, "{}"), test.status)
	}
	runs := must(w.as(auditor).Runs(t.Context(), true, client.Page{})).Items
	equal(t, "the runs that it lists", fmt.Sprint(len(runs), runs[0].Tenant, runs[0].HeldUSD), "1globex10")
}
