package offline_test

import (
	"encoding/xml"
	"fmt"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/app/offline"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/domain/scenario"
	"github.com/remit-gateway/remit/internal/testbed"
)

// The tests below name lines of this policy.
const testPolicy = `version: 1
tenants: [{tenant_id: acme}]
roles:
  - name: bot
    max_key_ttl: 30d
    scopes:
      - tool:*
      - tool:wipe_blocked
      - tool:post_requires_approval
      - model:chat
models: [{model_id: small, api: openai, max_output_tokens: 1000, usd_per_million: {input: 100, output: 100}}]
tools:
  - &free {tool_id: wipe, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0, summary: s}
  - &exact {<<: *free, tool_id: exact, conditions: [
      {require: "arguments.id == 9007199254740993"},
      {require: "arguments.day == '2027-01-15' && arguments.answer == 'no'"}]}
  - {<<: *exact, tool_id: twin}
  - {<<: *free, tool_id: post}
  - {<<: *free, tool_id: slow}
  - {<<: *free, tool_id: list}
  - {<<: *free, tool_id: often, approval_policy: third}
  - {tool_id: query, owner_team: t, execution_type: local_sdk, risk_tier: read_only, max_cost_per_call_usd: 1,
     max_cost_per_run_usd: 2}
approvers: [{user: ann}]
approval_policies:
  - {name: default, approvers: [ann]}
  - {name: third, after_calls: {count: 2, per: [run]}}
limits:
  - {name: line, tools: [slow], per: [key], window: hour, max_calls: 1, on_limit: queue}
  - {name: lower, tools: [list], per: [run], max_calls: 1, on_limit: reduce, reduce: {n: 5}, hard_max: {calls: 3}}
  - {name: day, match: {model: small}, per: [tenant], window: day, time_zone: Europe/Berlin, max_cost_usd: 0.3}
  - {name: trial, tools: [twin], per: [run], max_calls: 0, observe: true}
observe: [{tenant: acme, until: 2030-01-20}]
`

const exactArguments = "arguments: {id: 9007199254740993, day: 2027-01-15, answer: no}"

// withSteps returns a file with one test, whose first step is on line 5.
func withSteps(steps string) string {
	file := "tests:\n- name: t\n  key: {tenant: acme, role: bot}\n  steps:\n"
	for line := range strings.Lines(strings.TrimSpace(steps)) {
		file += "  - " + strings.TrimSpace(line) + "\n"
	}
	return file
}

func run(t *testing.T, tests string) (*scenario.Report, error) {
	rules := testbed.Must(policyfile.Read([]byte(testPolicy)))
	file, err := scenario.Read(api.PolicyFile{Name: "tests.yaml", Content: []byte(tests)}, rules.Policy)
	if err != nil {
		return nil, err
	}
	return scenario.Run(t.Context(), rules, []*scenario.File{file}, scenario.Options{Start: new(offline.Starter).Start})
}

// outcome returns the errors of a file or the failure of its first test, or "passed".
func outcome(t *testing.T, tests string) string {
	report, err := run(t, tests)
	switch {
	case err != nil:
		return err.Error()
	case report.Failed > 0:
		return strings.Join(report.Tests[0].Failure.Describe("tests.yaml"), "\n")
	default:
		return "passed"
	}
}

func TestStepsThatPass(t *testing.T) {
	for name, tests := range map[string]string{
		"arguments are as written": withSteps(`
			{tool: exact, ` + exactArguments + `, expect: allow}
			{tool: exact, arguments: {id: 9007199254740992}, expect: deny, reason: condition_failed}`),
		"a hold counts until it is completed": withSteps(`
			{tool: query, keep_open: true, id: a, repeat: 2, expect: allow}
			{tool: query, expect: deny, limit: "query:max_cost_per_run_usd"}
			{complete: a, outcome: not_run}
			{tool: query, expect: allow}`),
		"a hold that nobody completes is charged, and its run then closes": withSteps(`
			{tool: query, keep_open: true, repeat: 2, expect: allow}
			{wait: 23h}
			{tool: query, expect: deny}
			{wait: 25h}
			{tool: query, expect: allow}`),
		"a turn in a queue starts on time, and lapses": withSteps(`
			{tool: slow, expect: allow}
			{tool: slow, id: a, expect: pending, reason: queued}
			{wait: 59m59s}
			{retry: a, expect: pending}
			{wait: 32s}
			{tool: slow, expect: allow}
			{retry: a, expect: pending}
			{wait: 59m30s}
			{retry: a, expect: allow}`),
		"keys count apart": withSteps(`
			{tool: slow, expect: allow}
			{tool: slow, key: {tenant: acme, role: bot}, expect: pending}
			{tool: slow, key: {tenant: acme, role: bot, name: second}, expect: allow}`),
		"a day ends in its time zone": withSteps(`
			{model: small, input_tokens: 1000, output_tokens: 0, repeat: 2, expect: allow}
			{model: small, input_tokens: 1000, expect: deny, limit: day}
			{wait: 1m}
			{model: small, input_tokens: 1000, expect: allow}`) + "  start: 2031-02-03T23:59:00+01:00\n",
		"an approval expires": withSteps(`
			{tool: post, id: a, expect: pending}
			{approve: eve, refused: true, expect: pending}
			{wait: 30m}
			{retry: a, expect: deny, reason: approval_expired}`),
		"the policy's observe entries do not apply": withSteps(`{tool: unlisted, expect: deny}`),
		"a test can observe":                        withSteps(`{tool: unlisted, expect: allow, would: {decision: deny}}`) + "  observe: true\n",
	} {
		if got := outcome(t, tests); got != "passed" {
			t.Errorf("%s:\n%s", name, got)
		}
	}
}

func TestFailuresNameTheirStepAndTheirRule(t *testing.T) {
	for steps, want := range map[string]string{
		`{tool: wipe, expect: allow}`:                                          ":8: roles[bot].scopes[1]: tool:wipe_blocked",
		`{tool: post, expect: allow}`:                                          ":9: roles[bot].scopes[2]",
		`{tool: post, expect: deny}`:                                           ":26: approval_policies[default]",
		`{tool: list, expect: deny}`:                                           ":7: roles[bot].scopes[0]",
		`{tool: often, repeat: 5, expect: allow}`:                              ":27: approval_policies[third].after_calls",
		`{tool: query, repeat: 5, expect: allow}`:                              "tests.yaml:5: query, call 3 of 5",
		`{tool: query, repeat: 3, expect: allow}`:                              ":23: tools[query].max_cost_per_run_usd",
		`{tool: wipe, expect: deny, reason: missing_scope}`:                    "deny (tool_blocked)",
		`{tool: wipe, expect: deny, limit: day}`:                               "expected: deny (limit day)",
		`{tool: twin, ` + exactArguments + `, expect: allow}`:                  ":32: limits[trial]",
		`{tool: list, expect: allow, would: {decision: deny}}`:                 "expected: allow, would deny",
		`{tool: list, repeat: 2, expect: allow, runs_with: {}}`:                ":30: limits[lower]",
		`{tool: list, run: "a/b c", user: "\0", expect: deny}`:                 "error:",
		"{tool: post, expect: pending}\n{approve: eve, expect: pending}":       "eve is not among the approvers",
		"{tool: list, expect: allow}\n{approve: ann, expect: allow}":           "waits for no approval",
		"{tool: list, expect: allow}\n{wait: 31d}\n{tool: wipe, expect: deny}": "max_key_ttl",

		"{tool: post, expect: pending}\n{approve: ann, refused: true, expect: allow}":        "the vote was accepted",
		`{tool: twin, arguments: {id: 9007199254740993, day: x, answer: no}, expect: allow}`: ":16: tools[twin].conditions[1]",
	} {
		if got := outcome(t, withSteps(steps)); !strings.Contains(got, want) {
			t.Errorf("%s: want %q in:\n%s", steps, want, got)
		}
	}
}

func TestMistakesAreErrorsWithTheirLines(t *testing.T) {
	good := withSteps(`{tool: list, expect: allow}`)
	for tests, want := range map[string]string{
		"":                           "the file is empty",
		"tests: []":                  "has no test",
		"tests:\n":                   "is required",
		good + good[7:]:              "is also the name of the test at line 2",
		good + "  start: 1900-01-01": "must be in the years",

		strings.Replace(good, "bot", "bots", 1):  `the policy has no role "bots"; did you mean bot?`,
		strings.Replace(good, "acme", "ajax", 1): `the policy has no tenant "ajax"`,

		withSteps(`{tool: list}`):                                     "5: tests[0].steps[0].expect: is required",
		withSteps(`{tool: list, expcet: allow}`):                      "did you mean expect?",
		withSteps(`{tool: list, expect: deny, reason: nope}`):         "must be one of unknown_tool",
		withSteps(`{tool: list, expect: deny, reason: }`):             "would have no effect",
		withSteps(`{tool: list, expect: deny, reason: queued}`):       "never the reason of deny",
		withSteps(`{tool: list, expect: allow, limit: day}`):          "does not go with allow",
		withSteps(`{tool: list, expect: allow, repeat: 0}`):           "must be 1 or more",
		withSteps(`{tool: list, expect: allow, repeat: 1e15}`):        "past 200000 steps",
		withSteps(`{tool: list, expect: allow, wait: 1h}`):            "does not go with tool",
		withSteps(`{tool: list, expect: allow, arguments: {n: 010}}`): "or else be in quotes",
		withSteps(`{tool: list, expect: allow, arguments: [1]}`):      "must be a JSON object",
		withSteps(`{tool: wipes, expect: deny}`):                      "did you mean wipe? If not, add reason: unknown_tool",
		withSteps(`{model: small, expect: allow}`):                    "input_tokens: is required",
		withSteps(`{expect: allow}`):                                  "must have one of",
		withSteps(`{wait: 1h}`):                                       "could never fail",
		withSteps("{wait: 3000d}\n{wait: 3000d}"):                     "past 3660 days",
		withSteps(`{retry: a, expect: allow}`):                        "no earlier call",
		withSteps(`{approve: ann, expect: allow}`):                    "no call comes before",

		withSteps(`{spend: {merchant_id: m, amount_ceiling_minor: 1}, expect: deny}`): "needs a task",
	} {
		if got := outcome(t, tests); !strings.Contains(got, want) || !strings.HasPrefix(got, "no test was run") {
			t.Errorf("%s: want %q in:\n%s", tests, want, got)
		}
	}
}

func TestARuleIsReachedOnlyOnceItDecides(t *testing.T) {
	report := testbed.Must(run(t, withSteps(`
		{tool: twin, arguments: {id: 1}, expect: deny}
		{tool: query, expect: allow}
		{tool: list, repeat: 2, expect: allow}
		{tool: post, expect: pending}`)))
	var lines []int
	for _, rule := range report.Unreached.Rules {
		lines = append(lines, rule.Line)
	}
	const want = "[wipe exact slow often] [8 16 23 27 27 29 31 32]"
	if got := fmt.Sprint(report.Unreached.Tools, lines); got != want {
		t.Errorf("unreached: %s; want %s", got, want)
	}
}

func TestJUnitHoldsAnyName(t *testing.T) {
	tests := strings.Replace(withSteps(`{tool: wipe, expect: allow}`), "name: t", `name: "<a b=\"&\">]]>\0\e\uFFFF é"`, 1)
	var parsed struct {
		Case struct {
			Name    string `xml:"name,attr"`
			Failure string `xml:"failure"`
		} `xml:"testsuite>testcase"`
	}
	testbed.Check(t, xml.Unmarshal(testbed.Must(testbed.Must(run(t, tests)).JUnit()), &parsed))
	if parsed.Case.Name != `<a b="&">]]>\x00\x1b\uffff é` || !strings.Contains(parsed.Case.Failure, "tests.yaml:5: wipe") {
		t.Errorf("%+v", parsed.Case)
	}
}
