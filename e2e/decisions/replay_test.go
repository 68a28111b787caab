package decisions_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestReplayShowsWhatAPolicyWouldChange(t *testing.T) {
	t.Parallel()
	const limits = "retention_policies: [{name: day, keep: 1d}]\nlimits: [{name: cap, tools: [search], per: [run], max_cost_usd: 0.03}]"
	s := testkit.Start(t, "", testkit.NoEngine)
	ctx := t.Context()
	policy := strings.Replace(testkit.BasePolicy, "tool_id: search,",
		"tool_id: search, logging: retained, retention_policy: day,", 1) + limits
	s.Apply(policy)
	bot := s.As(s.NewBot())
	var middle string
	for i, tool := range []string{"search", "search", "search", "search", "quiet", "other"} {
		if i == 2 {
			time.Sleep(5 * time.Millisecond)
			middle = time.Now().UTC().Format(time.RFC3339Nano)
			time.Sleep(5 * time.Millisecond)
		}
		asked := testkit.Intent(i, "run", tool)
		asked.Arguments = fmt.Appendf(nil, `{"limit":%d}`, i)
		if testbed.Must(bot.Ask(ctx, asked)).Decision == api.Allow {
			testbed.Must(bot.Complete(ctx, asked.IntentID, api.Completion{Outcome: api.OutcomeSuccess}))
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
		{"logging: forbidden", `logging: forbidden, conditions: [{require: "arguments.limit < 1"}]`,
			client.Span{}, "6, 0 changed, 1 unknown; 1 quiet allow>unknown from 4"},
	} {
		testkit.Equal(t, test.replacement, s.Replay(strings.Replace(policy, test.old, test.replacement, 1), test.span), test.want)
	}
	testkit.Contains(t, s.Replay(strings.Replace(policy, "<= 100", "!= 0", 1), client.Span{}),
		"2 changed", "allow>deny condition_failed from 0", "deny>allow from 3")

	stdout, _, err := s.TryCLI(strings.Replace(policy, "0.03", "0.01", 1), "replay", "-f", "-", "--since", "1h")
	testkit.Contains(t, testbed.Must(stdout, err), "deny limit_reached cap", "Of 6 decisions, 2 would change")
	_, stderr, _ := s.TryCLI("tools: 3", "replay", "-f", "-")
	testkit.Contains(t, stderr, "(standard input):1:")
	testkit.Equal(t, "a tenant's key",
		s.Status(s.CreateKey(api.Grant{Tenant: "acme", Scopes: []string{"admin:audit"}}).Secret, "POST /v1/replays", policy), 403)
	testkit.Equal(t, "the policy in force",
		testbed.Must(bot.Ask(ctx, testkit.Intent("after", "run", "search"))).Reason, api.ReasonLimitReached)
}

func TestReplayingTheSamePolicyChangesNothing(t *testing.T) {
	t.Parallel()
	f := testkit.StartApprovals(t, testkit.NoEngine)
	ctx := t.Context()
	policy := testkit.ApprovalPolicy +
		`limits: [{name: cap, per: [run], max_cost_usd: 0.1}, {name: rate, tools: [search], per: [tenant], window: 1s, max_calls: 9},
  {name: more, tools: [note], per: [run], max_calls: 1, on_limit: ask_approval, extend_by: {calls: 1}}]`
	f.Apply(policy)
	var agents sync.WaitGroup
	for seed := range uint64(8) {
		agents.Go(func() {
			random := rand.New(rand.NewPCG(seed, 7))
			for i := range 25 {
				asked := testkit.Intent(fmt.Sprint(seed, "-", i), fmt.Sprint("run-", random.IntN(6)),
					[]string{"search", "search", "ticket", "email", "refund", "note", "none"}[random.IntN(7)])
				asked.Arguments = fmt.Appendf(nil, `{"amount":%d,"copies":%d}`, random.IntN(6000), random.IntN(5))
				decision := testbed.Must(f.As(f.Agent).Ask(ctx, asked))
				if decision.ApprovalID != "" && random.IntN(4) > 0 {
					f.Vote("ann", f.Approval(decision.ApprovalID),
						[]api.ApprovalDecision{testkit.Approve, testkit.Deny, testkit.ApproveWith(`{"copies":1}`)}[random.IntN(3)])
					decision = testbed.Must(f.As(f.Agent).Decision(ctx, asked.IntentID))
				}
				if decision.Decision == api.Allow && random.IntN(5) > 0 {
					testbed.Must(f.As(f.Agent).Complete(ctx, asked.IntentID,
						api.Completion{Outcome: []api.Outcome{api.OutcomeSuccess, api.OutcomeNotRun}[random.IntN(2)]}))
				}
			}
		})
	}
	agents.Wait()
	testkit.Equal(t, "the replay", f.Replay(policy, client.Span{}), "200, 0 changed, 0 unknown")
}

func TestReplayRunsTasksAgain(t *testing.T) {
	f := testkit.StartSpending(t, testkit.NoEngine)
	task := f.OpenTask("GBP", 450)
	task.UseToken(300, 100)
	task.Ask("direct", 100)
	task.Ask("other", 100)
	testkit.Equal(t, "unchanged", f.Replay(f.Policy, client.Span{}), "3, 0 changed, 0 unknown")
	testkit.Contains(t, f.Replay(strings.Replace(f.Policy, "day_minor: 2000", "day_minor: 200", 1), client.Span{}),
		"allow>deny limit_reached")
}
