package decisions_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/domain/scenario"
	"github.com/remit-gateway/remit/internal/testbed"
)

// runWithNoServer runs remit in a folder, with an empty environment. It returns all output, and the exit status.
func runWithNoServer(t *testing.T, dir string, args ...string) (string, int) {
	command := exec.CommandContext(t.Context(), testkit.Binary, args...)
	command.Dir = dir
	command.Env = []string{}
	output, _ := command.CombinedOutput()
	return string(output), command.ProcessState.ExitCode()
}

func TestTheStartersTestsPassUntilThePolicyChanges(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	run := func(status int, line string, parts ...string) {
		t.Helper()
		output, got := runWithNoServer(t, dir, strings.Fields(line)...)
		testkit.Equal(t, line+": status", got, status)
		testkit.Contains(t, output, parts...)
	}
	read := func(name string) string { return string(testbed.Must(os.ReadFile(filepath.Join(dir, name)))) }

	run(0, "init", "remit policy test -f policy.yaml tests.yaml")
	run(0, "policy test -f policy.yaml tests.yaml", "6 passed, 0 failed.", "tools under claude.*", "limits[run-depth]")
	run(0, "policy test --run TICKETS", "1 passed, 0 failed, 5 not selected.")
	run(1, "policy test --run tikets", `no test has "tikets" in its name`)
	run(1, "policy test policy.yaml", "no file has tests")
	run(0, "policy test --junit out/new/report.xml", "6 passed")
	run(1, "policy test --junit tests.yaml", "would replace tests.yaml")

	before, after, _ := strings.Cut(read("policy.yaml"), "max_calls_per_run: 3")
	testbed.Check(t, os.WriteFile(filepath.Join(dir, "strict.yaml"), []byte(before+"max_calls_per_run: 2"+after), 0o600))
	run(1, "policy test strict.yaml tests.yaml", "remit policy test -f strict.yaml tests.yaml")
	rule := fmt.Sprintf("strict.yaml:%d: tools[crm.create_ticket].max_calls_per_run", strings.Count(before, "\n")+1)
	run(1, "policy test -f strict.yaml tests.yaml --junit report.xml", "tests.yaml:10: crm.create_ticket, call 3 of 3", rule, "5 passed, 1 failed.")
	testkit.Contains(t, read("report.xml"), `tests="6" failures="1"`, rule)
	run(1, "policy test missing.yaml --junit report.xml", "missing.yaml")
	testkit.Contains(t, read("report.xml"), `errors="1"`)

	testbed.Check(t, os.WriteFile(filepath.Join(dir, "tests.yaml"), []byte("mine"), 0o600))
	run(1, "policy test -f policy.yaml tests.yaml", "no test was run", "tests.yaml")
	run(0, "init other.yaml", "Wrote no tests")
	testkit.Equal(t, "the user's tests", read("tests.yaml"), "mine")
}

// randomPolicy has every kind of rule whose answer does not depend on the time. It lacks only its tenants.
const randomPolicy = `
version: 1
roles:
  - {name: bot, scopes: [model:chat, spend:request, "tool:*", tool:wipe_blocked]}
  - {name: junior, scopes: [tool:search, tool:mine, tool:ticket_requires_approval], conditions: [{require: "arguments.n < 8"}]}
models: [{model_id: small, api: openai, max_output_tokens: 1000, usd_per_million: {input: 100, output: 200}}]
tools:
  - &tool {tool_id: search, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0.01}
  - {<<: *tool, tool_id: wipe}
  - {<<: *tool, tool_id: mine, allowed_users: [ana]}
  - {<<: *tool, tool_id: slow}
  - {<<: *tool, tool_id: bulk}
  - {<<: *tool, tool_id: mail, approval_policy: pair, summary: Mail, editable_arguments: [n], conditions: [{require: "arguments.n > 0"}]}
  - {tool_id: ticket, owner_team: t, execution_type: local_sdk, risk_tier: reversible_write, rollback_owner: t, summary: Ticket,
     max_cost_per_call_usd: 0.1, max_calls_per_run: 2}
approvers: [{user: ann}, {user: bob}]
approval_policies: [{name: default, approvers: [ann]}, {name: pair, approvers: [ann, bob], quorum: 2, when: "arguments.n > 2"}]
merchants: [{merchant_id: shop, category: c}]
spending: {issuer: acme, currencies: [{currency: EUR, approval_above_minor: 400}]}
limits:
  - {name: cost, per: [run], max_cost_usd: 0.6}
  - {name: depth, per: [run], max_loop_depth: 1, on_limit: summarize}
  - {name: lower, tools: [search], per: [user], window: 30d, max_calls: 1, on_limit: reduce, reduce: {n: 3}, hard_max: {calls: 4}}
  - {name: line, tools: [slow], per: [key], window: 1h, max_calls: 1, on_limit: queue}
  - {name: extend, tools: [bulk], per: [run], max_calls: 1, on_limit: ask_approval, extend_by: {calls: 1}}
  - {name: trial, per: [key], window: 30d, max_calls: 9, observe: true}
`

// liveTest makes random calls to a server, and writes them down as a test, with the answers that they get.
type liveTest struct {
	*testkit.Server
	*rand.Rand
	scenario.Test
	answers []scenario.Answer
	clients map[string]*client.Client
	// pending is the latest call that waits for a person, or nil.
	pending *liveCall
}

type liveCall struct {
	step       scenario.Step
	approvalID string
}

func pick[T any](random *rand.Rand, values ...T) T { return values[random.IntN(len(values))] }

func (l *liveTest) client(key scenario.Key) *client.Client {
	name := key.Role + "/" + key.User
	if l.clients[name] == nil {
		l.clients[name] = l.As(l.CreateKey(api.Grant{Tenant: key.Tenant, Role: key.Role, Scopes: key.Scopes, User: key.User, Agent: key.Agent}))
	}
	return l.clients[name]
}

func (l *liveTest) randomCall() scenario.Step {
	step := scenario.Step{ID: fmt.Sprint("call", len(l.Steps)), Run: pick(l.Rand, "a", "a", "b")}
	step.User = pick(l.Rand, "", "", "ana")
	step.Key = pick(l.Rand, nil, nil, nil, &scenario.Key{Tenant: l.Key.Tenant, Role: "junior", Names: scenario.Names{User: "ana"}})
	switch kind := l.IntN(10); {
	case kind == 0:
		step.Spend = &scenario.Purchase{MerchantID: pick(l.Rand, "shop", "shop", "nobody"), AmountCeilingMinor: 100 + l.Int64N(500)}
	case kind < 3:
		step.Model = "small"
		step.InputTokens = new(l.Int64N(500))
		step.OutputTokens = pick(l.Rand, nil, new(l.Int64N(500)))
	default:
		step.Tool = pick(l.Rand, "search", "search", "wipe", "mine", "slow", "bulk", "bulk", "mail", "mail", "ticket", "ticket", "unlisted")
		step.Arguments = fmt.Appendf(nil, `{"n":%d}`, l.IntN(10))
		step.CostUSD = pick(l.Rand, nil, new(api.Dollar/50), new(api.Dollar/5), new(20*api.Dollar))
		if l.IntN(5) == 0 {
			step.KeepOpen, step.CostUSD = true, nil
		}
	}
	return step
}

// ask sends a call, completes it as a test would, and adds the step with the answer as its expectation.
func (l *liveTest) ask(call, step scenario.Step) {
	ctx, agent := l.T.Context(), l.client(*cmp.Or(call.Key, &l.Key))
	var got *api.Decision
	if call.Spend != nil {
		got = testbed.Must(agent.RequestToken(ctx, api.SpendRequest{
			IntentID: call.ID, RunID: call.Run, User: call.User, TaskID: "task-1",
			MerchantID: call.Spend.MerchantID, AmountCeilingMinor: call.Spend.AmountCeilingMinor, Currency: "EUR",
		}))
	} else {
		intent := api.Intent{IntentID: call.ID, RunID: call.Run, User: call.User, Tool: call.Tool, Arguments: call.Arguments}
		if call.Model != "" {
			intent.Operation, intent.Model, intent.InputTokens = api.OperationChat, call.Model, call.InputTokens
		}
		got = testbed.Must(agent.Ask(ctx, intent))
	}
	if got.Decision == api.Allow && call.Spend == nil && !call.KeepOpen {
		report := api.Completion{Outcome: api.OutcomeSuccess, CostUSD: call.CostUSD}
		if call.OutputTokens != nil {
			report.Usage = &api.Usage{InputTokens: *call.InputTokens, OutputTokens: *call.OutputTokens}
		}
		testbed.Must(agent.Complete(ctx, call.ID, report))
	}

	l.pending = nil
	if got.Reason == api.ReasonApprovalRequired {
		l.pending = &liveCall{call, got.ApprovalID}
	}
	step.Expect, step.Reason, step.Limit = scenario.Verdict(got.Decision), scenario.Reason(got.Reason), got.Limit
	if got.Would != nil {
		step.Would = &scenario.Would{Decision: scenario.Verdict(got.Would.Decision)}
	}
	l.Steps = append(l.Steps, step)
	l.answers = append(l.answers, scenario.Answer{
		Decision: got.Decision, Reason: got.Reason, Limit: got.Limit, Message: got.Message,
		Arguments: got.Arguments, Would: got.Would, Limits: got.Limits,
	})
}

func (l *liveTest) randomVote() {
	ctx, user := l.T.Context(), pick(l.Rand, "ann", "ann", "bob", "bob", "eve")
	seen := testbed.Must(l.Root().Approval(ctx, l.pending.approvalID))
	step := scenario.Step{Approve: user}
	vote := api.ApprovalDecision{Verdict: api.VoteApprove, ArgumentsSHA256: seen.ArgumentsSHA256}
	switch kind := l.IntN(6); {
	case kind == 0:
		step = scenario.Step{Deny: user}
		vote.Verdict = api.VoteDeny
	case kind < 3 && l.pending.step.Tool == "mail":
		step.Edit = fmt.Appendf(nil, `{"n":%d}`, l.IntN(4))
		vote.Arguments = step.Edit
	}
	voter := l.client(scenario.Key{Tenant: l.Key.Tenant, Scopes: []string{"approval:decide"}, Names: scenario.Names{User: user}})
	_, err := voter.DecideApproval(ctx, l.pending.approvalID, vote)
	step.Refused = err != nil
	l.ask(l.pending.step, step)
}

var timeOrCallID = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]+Z|call_\w{24}`)

func stableJSON(answer scenario.Answer) string {
	answer.Line = 0
	return timeOrCallID.ReplaceAllString(string(testbed.Must(json.Marshal(answer))), "…")
}

func TestPolicyTestsGetTheAnswersThatAServerGives(t *testing.T) {
	t.Parallel()
	const seeds, steps = 8, 45
	var tenants []string
	for seed := range seeds {
		tenants = append(tenants, fmt.Sprintf("{tenant_id: t%d}", seed))
	}
	policy := randomPolicy + "tenants: [" + strings.Join(tenants, ", ") + "]\n"
	s := testkit.Start(t, "", testkit.NoEngine)
	s.Apply(policy)
	s.CLI("observe", "--tenant", "t0", "--for", "1d")

	// Tenants share nothing, so each test has an empty state on the one server.
	played := make([]*liveTest, seeds)
	testkit.Concurrently(seeds, func(seed int) {
		tenant := fmt.Sprint("t", seed)
		l := &liveTest{Server: s, Rand: rand.New(rand.NewPCG(uint64(seed), 19)), clients: map[string]*client.Client{}}
		l.Test = scenario.Test{
			Name: tenant, Observe: seed == 0, Task: &scenario.Task{Currency: "EUR", BudgetMinor: 900},
			Key: scenario.Key{Tenant: tenant, Role: "bot", Names: scenario.Names{Agent: "buyer"}},
		}
		task := api.TaskRequest{TaskID: "task-1", Tenant: tenant, Spenders: []string{"agent:buyer"}, Currency: "EUR", BudgetMinor: 900}
		testbed.Must(s.Root().OpenTask(t.Context(), task))
		for len(l.Steps) < steps {
			if l.pending != nil && l.IntN(8) > 0 {
				l.randomVote()
			} else {
				call := l.randomCall()
				l.ask(call, call)
			}
		}
		played[seed] = l
	})

	var document scenario.Document
	for _, l := range played {
		document.Tests = append(document.Tests, l.Test)
	}
	tests := testkit.TempFile(t, string(testbed.Must(json.Marshal(document))))
	output, status := runWithNoServer(t, t.TempDir(), "policy", "test", "-f", testkit.TempFile(t, policy), tests, "--json", "--verbose")
	if !strings.HasPrefix(output, "{") {
		t.Fatal(output)
	}
	testkit.Equal(t, "status", status, 0)
	var all strings.Builder
	for seed, result := range testkit.Decode[scenario.Report](output).Tests {
		testkit.Equal(t, result.Name+": answers", len(result.Answers), steps)
		for i, answer := range result.Answers {
			if answer.Arguments != nil {
				answer.Arguments = []byte(strings.Join(strings.Fields(string(answer.Arguments)), ""))
			}
			testkit.Equal(t, fmt.Sprintf("%s, step %d", result.Name, i+1), stableJSON(answer), stableJSON(played[seed].answers[i]))
			fmt.Fprintln(&all, answer)
		}
	}
	testkit.Contains(t, all.String(), "tool_blocked", "missing_scope", "user_not_allowed", "condition_failed", "unknown_tool",
		"limit cost", "limit depth", "limit extend", "queued", "approval_denied", "cost_disputed", "task_budget_exceeded",
		"allow with {", "would deny (limit_reached, limit trial)", "would pending")
}
