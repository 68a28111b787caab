package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
)

// replayed gives the counts, and then each change.
func (w *world) replayed(policy string, span client.Span) string {
	replay := must(w.root().Replay(w.t.Context(), []byte(policy), span, nil))
	text := fmt.Sprintf("%d, %d changed, %d unknown", replay.Decisions, replay.Changed, replay.Unknown)
	for _, c := range replay.Changes {
		text += fmt.Sprintf("; %d %s %s>%s%s from %s", c.Calls, c.Call, c.Was.Decision, c.WouldBe.Decision, strings.TrimRight(" "+string(c.WouldBe.Reason), " "), c.Examples[0].IntentID)
	}
	return text
}

func TestReplayShowsWhatAPolicyWouldChange(t *testing.T) {
	t.Parallel()
	const limits = "retention_policies: [{name: day, keep: 1d}]\nlimits: [{name: cap, tools: [search], per: [run], max_cost_usd: 0.03}]"
	w, ctx := start(t, "", noEngine), t.Context()
	policy := strings.Replace(basePolicy, "tool_id: search,", "tool_id: search, logging: retained, retention_policy: day,", 1) + limits
	w.apply(policy)
	bot := w.as(w.bot())
	var middle string
	for i, tool := range []string{"search", "search", "search", "search", "quiet", "other"} {
		if i == 2 {
			time.Sleep(5 * time.Millisecond)
			middle = time.Now().UTC().Format(time.RFC3339Nano)
			time.Sleep(5 * time.Millisecond)
		}
		asked := intent(i, "run", tool)
		asked.Arguments = fmt.Appendf(nil, `{"limit":%d}`, i)
		if must(bot.Ask(ctx, asked)).Decision == api.Allow {
			must(bot.Complete(ctx, asked.IntentID, api.Completion{Outcome: api.OutcomeSuccess}))
		}
	}
	for _, test := range []struct {
		old, replacement string
		span             client.Span
		want             string
	}{
		{"", "", client.Span{}, "6, 0 changed, 0 unknown"},
		{"0.03", "0.01", client.Span{}, "6, 2 changed, 0 unknown; 2 search allow>deny limit_reached from 1"},
		{"0.03", "0.04", client.Span{}, "6, 1 changed, 0 unknown; 1 search deny>allow from 3"},
		{"0.01,", "0.015,", client.Span{}, "6, 1 changed, 0 unknown; 1 search allow>deny limit_reached from 2"},
		{"0.03", "0.02", client.Span{Since: middle}, "4, 1 changed, 0 unknown; 1 search allow>deny limit_reached from 2"},
		{"0.03", "0.01", client.Span{Until: middle}, "2, 1 changed, 0 unknown; 1 search allow>deny limit_reached from 1"},
		{"tool:quiet", "tool:quiet, tool:other", client.Span{}, "6, 1 changed, 0 unknown; 1 other deny>allow from 5"},
		{"logging: forbidden", `logging: forbidden, conditions: [{require: "arguments.limit < 1"}]`, client.Span{}, "6, 0 changed, 1 unknown; 1 quiet allow>unknown from 4"},
	} {
		equal(t, test.replacement, w.replayed(strings.Replace(policy, test.old, test.replacement, 1), test.span), test.want)
	}
	contains(t, w.replayed(strings.Replace(policy, "<= 100", "!= 0", 1), client.Span{}), "2 changed", "allow>deny condition_failed from 0", "deny>allow from 3")

	stdout, _, err := w.try(strings.Replace(policy, "0.03", "0.01", 1), "replay", "-f", "-", "--since", "1h")
	contains(t, must(stdout, err), "deny limit_reached cap", "Of 6 decisions, 2 would change")
	_, stderr, _ := w.try("tools: 3", "replay", "-f", "-")
	contains(t, stderr, "line 1")
	equal(t, "a tenant's key", w.status(w.key(api.Grant{Tenant: "acme", Scopes: []string{"admin:audit"}}).Secret, "POST /v1/replays", policy), 403)
	equal(t, "the policy in force", must(bot.Ask(ctx, intent("after", "run", "search"))).Reason, api.ReasonLimitReached)
}

func TestReplayingTheSamePolicyChangesNothing(t *testing.T) {
	t.Parallel()
	o, ctx := startOffice(t, noEngine), t.Context()
	policy := approvalPolicy + `limits: [{name: cap, per: [run], max_cost_usd: 0.1}, {name: rate, tools: [search], per: [tenant], window: 1s, max_calls: 9},
  {name: more, tools: [note], per: [run], max_calls: 1, on_limit: ask_approval, extend_by: {calls: 1}}]`
	o.apply(policy)
	var agents sync.WaitGroup
	for seed := range uint64(8) {
		agents.Go(func() {
			random := rand.New(rand.NewPCG(seed, 7))
			for i := range 25 {
				asked := intent(fmt.Sprint(seed, "-", i), fmt.Sprint("run-", random.IntN(6)), []string{"search", "search", "ticket", "email", "refund", "note", "none"}[random.IntN(7)])
				asked.Arguments = fmt.Appendf(nil, `{"amount":%d,"copies":%d}`, random.IntN(6000), random.IntN(5))
				decision := must(o.as(o.agent).Ask(ctx, asked))
				if decision.ApprovalID != "" && random.IntN(4) > 0 {
					o.say("ann", o.approval(decision.ApprovalID), []api.ApprovalDecision{approve, deny, editing(`{"copies":1}`)}[random.IntN(3)])
					decision = must(o.as(o.agent).Decision(ctx, asked.IntentID))
				}
				if decision.Decision == api.Allow && random.IntN(5) > 0 {
					must(o.as(o.agent).Complete(ctx, asked.IntentID, api.Completion{Outcome: []api.Outcome{api.OutcomeSuccess, api.OutcomeNotRun}[random.IntN(2)]}))
				}
			}
		})
	}
	agents.Wait()
	equal(t, "the replay", o.replayed(policy, client.Span{}), "200, 0 changed, 0 unknown")
}

func TestReplayRunsTasksAgain(t *testing.T) {
	s := startShop(t, noEngine)
	task := s.open("GBP", 450)
	task.used(300, 100)
	task.ask("direct", 100)
	task.ask("other", 100)
	equal(t, "unchanged", s.replayed(s.policy, client.Span{}), "3, 0 changed, 0 unknown")
	contains(t, s.replayed(strings.Replace(s.policy, "day_minor: 2000", "day_minor: 200", 1), client.Span{}), "allow>deny limit_reached")
}
