package scenario

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/preview"
)

// Report is the result of running tests. It is what `remit policy test --json` prints.
type Report struct {
	Passed int `json:"passed"`
	Failed int `json:"failed"`
	// Skipped counts the tests that were not selected.
	Skipped int      `json:"skipped"`
	Tests   []Result `json:"tests"`
	// IgnoredObserve counts the policy's observe entries, which the tests ran without.
	IgnoredObserve int       `json:"ignored_observe_entries,omitzero"`
	Unreached      Unreached `json:"unreached"`
}

func (r *Report) add(result Result) {
	result.Passed = result.Failure == nil
	if result.Passed {
		r.Passed++
	} else {
		r.Failed++
	}
	r.Tests = append(r.Tests, result)
}

// Unreached lists the tools that no test has called, and the rules that have stopped, held or changed no call.
type Unreached struct {
	Tools []string        `json:"tools"`
	Rules []UnreachedRule `json:"rules"`
}

// UnreachedRule is a rule that no test has reached. For a condition that several tools have, Rule is the first tool's.
type UnreachedRule struct {
	Rule
	// Tools has the ids of the tools on which the condition is unreached, if the rule is a tool's condition.
	Tools []string `json:"tools,omitempty"`
}

// String is Rule.String, with the number of tools if there are several.
func (r UnreachedRule) String() string {
	if len(r.Tools) > 1 {
		r.Place += fmt.Sprintf(" (on %d tools)", len(r.Tools))
	}
	return r.Rule.String()
}

// Result is the result of one test.
type Result struct {
	Name    string   `json:"name"`
	File    string   `json:"file"`
	Line    int      `json:"line"`
	Passed  bool     `json:"passed"`
	Failure *Failure `json:"failure,omitzero"`
	// Answers is set only if Options.KeepAnswers is.
	Answers []Answer `json:"answers,omitempty"`
}

// Failure describes the step at which a test failed. It has either an Error, or Expected and Got.
type Failure struct {
	Line int `json:"line"`
	// Step and Repetition count from 1. They are 0 if the test failed before its first step.
	Step        int    `json:"step,omitzero"`
	Repetition  int64  `json:"repetition,omitzero"`
	Repetitions int64  `json:"repetitions,omitzero"`
	Action      string `json:"action"`
	// Error says why the step could not be done.
	Error    string  `json:"error,omitempty"`
	Expected *Answer `json:"expected,omitzero"`
	Got      *Answer `json:"got,omitzero"`
	// Rules has the rules that gave the answer. For a plain allow, it has those that let the call pass.
	Rules []Rule `json:"rules,omitempty"`
}

// Answer has the parts of an api.Decision that are the same in every run of a test.
type Answer struct {
	// Line is the line of the step. It is set only in Result.Answers.
	Line      int             `json:"line,omitzero"`
	Decision  api.Verdict     `json:"decision"`
	Reason    api.Reason      `json:"reason,omitempty"`
	Limit     string          `json:"limit,omitempty"`
	Message   string          `json:"message,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitzero"`
	Would     *api.Would      `json:"would,omitzero"`
	Limits    []api.Remaining `json:"limits,omitempty"`
}

func answerOf(d *api.Decision, line int) Answer {
	return Answer{
		Line: line, Decision: d.Decision, Reason: d.Reason, Limit: d.Limit, Message: d.Message,
		Arguments: d.Arguments, Would: d.Would, Limits: d.Limits,
	}
}

// maxShown limits the characters of arguments or of a rule in a line of text.
const maxShown = 200

// String returns the answer in a form such as "deny (limit_reached, limit run-cost)".
func (a Answer) String() string {
	var details []string
	if a.Reason != "" {
		details = append(details, string(a.Reason))
	}
	if a.Limit != "" {
		details = append(details, "limit "+a.Limit)
	}
	text := string(a.Decision)
	if details != nil {
		text += " (" + strings.Join(details, ", ") + ")"
	}
	if a.Arguments != nil {
		shown, _ := preview.Shorten(string(a.Arguments), maxShown)
		text += " with " + shown
	}
	if would := a.Would; would != nil {
		text += ", would " + Answer{Decision: would.Decision, Reason: would.Reason, Limit: would.Limit}.String()
	}
	return text
}

// Rule is a rule of the policy.
type Rule struct {
	// Place is where the policy has the rule, such as tools[crm.search].conditions[0].
	Place string `json:"place"`
	// File and Line are left out if the policy lacks the rule's section.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitzero"`
	// Text is the scope or the expression, if the rule is one.
	Text string `json:"text,omitempty"`
}

// String returns the rule's file and line, its place and its text.
func (r Rule) String() string {
	if r.Line == 0 {
		return "the policy has no " + r.Place
	}
	shown, _ := preview.Shorten(r.Text, maxShown)
	return strings.TrimSuffix(fmt.Sprintf("%s:%d: %s: %s", r.File, r.Line, r.Place, shown), ": ")
}

// Describe returns lines for people about the failure of a test in a file. The first says where it is. They are not yet
// safe to print on a terminal.
func (f *Failure) Describe(file string) []string {
	where := fmt.Sprintf("%s:%d: %s", file, f.Line, f.Action)
	if f.Repetitions > 1 {
		where += fmt.Sprintf(", call %d of %d", f.Repetition, f.Repetitions)
	}
	lines := []string{where}
	add := func(label, text string) {
		if text != "" {
			lines = append(lines, fmt.Sprintf("  %-9s %s", label+":", text))
		}
	}
	if f.Got == nil {
		add("error", f.Error)
		return lines
	}
	add("expected", f.Expected.String())
	add("got", f.Got.String())
	add("message", f.Got.Message)
	if f.Got.Would != nil {
		add("message", f.Got.Would.Message)
	}
	for _, rule := range f.Rules {
		add("rule", rule.String())
	}
	if f.Got.Decision == api.Allow {
		add("left", describeLeft(f.Got.Limits))
	}
	return lines
}

// describeLeft says what each limit has left.
func describeLeft(limits []api.Remaining) string {
	var parts []string
	for _, left := range limits {
		if left.RemainingUSD != nil {
			parts = append(parts, left.Name+" "+left.RemainingUSD.Dollars())
		}
		if left.RemainingCalls != nil {
			parts = append(parts, left.Name+" "+preview.Count(*left.RemainingCalls, "call"))
		}
		if left.RemainingLoopDepth != nil {
			parts = append(parts, left.Name+" "+preview.Count(*left.RemainingLoopDepth, "loop"))
		}
		if left.RemainingSum != nil {
			parts = append(parts, left.Name+" "+left.RemainingSum.String())
		}
		if left.RemainingRepeats != nil {
			parts = append(parts, fmt.Sprintf("%s %d repeats", left.Name, *left.RemainingRepeats))
		}
	}
	return strings.Join(parts, ", ")
}
