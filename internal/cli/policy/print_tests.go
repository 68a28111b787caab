package policy

import (
	"fmt"
	"strings"

	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/preview"
	"github.com/remit-gateway/remit/internal/domain/scenario"
)

const (
	// maxUnreachedShown limits the tools, and the rules, that are listed without --verbose.
	maxUnreachedShown = 12
	// maxToolsNamed is the most tools with one prefix that are named each by itself.
	maxToolsNamed = 3
	// maxRuleShown limits the characters of a rule in that list.
	maxRuleShown = 50
)

// printTestReport prints the failures last but for the totals, so that they are what stays on the screen.
func printTestReport(out *cmdutil.Output, report *scenario.Report, verbose bool) {
	if report.Skipped == 0 {
		printUnreached(out, &report.Unreached, verbose)
	}
	for _, test := range report.Tests {
		if test.Passed && !verbose {
			continue
		}
		out.Linef("%s  %s", map[bool]string{true: "PASS", false: "FAIL"}[test.Passed], test.Name)
		for _, answer := range test.Answers {
			out.Linef("  %s:%d: %s", test.File, answer.Line, answer)
		}
		if test.Failure != nil {
			for _, line := range test.Failure.Describe(test.File) {
				out.Linef("  %s", line)
			}
		}
		out.Linef("")
	}
	if report.IgnoredObserve > 0 {
		out.Linef("The tests ran without the policy's observe entries, and so show what it does once it is enforced.")
	}
	totals := fmt.Sprintf("%d passed, %d failed", report.Passed, report.Failed)
	if report.Skipped > 0 {
		totals += fmt.Sprintf(", %d not selected", report.Skipped)
	}
	out.Linef("%s.", totals)
}

func printUnreached(out *cmdutil.Output, unreached *scenario.Unreached, verbose bool) {
	tools, rules := unreached.Tools, unreached.Rules
	if !verbose {
		tools = groupTools(tools)
	}
	printList := func(title string, count int, printItem func(int)) {
		if count == 0 {
			return
		}
		out.Linef("%s", title)
		for i := range count {
			if i == maxUnreachedShown && !verbose {
				out.Linef("  and %d more, which --verbose lists", count-i)
				break
			}
			printItem(i)
		}
		out.Linef("")
	}
	printList("Tools that no test called:", len(tools), func(i int) { out.Linef("  %s", tools[i]) })
	printList("Rules that stopped no call in any test:", len(rules), func(i int) {
		rule := rules[i]
		if !verbose {
			rule.Text, _ = preview.Shorten(rule.Text, maxRuleShown)
		}
		out.Linef("  %s", rule)
	})
}

// groupTools returns a line for each prefix of the tools' ids, which names its tools if they are few and else counts them.
func groupTools(ids []string) (lines []string) {
	var prefixes []string
	groups := map[string][]string{}
	for _, id := range ids {
		prefix, _, _ := strings.Cut(id, ".")
		if groups[prefix] == nil {
			prefixes = append(prefixes, prefix)
		}
		groups[prefix] = append(groups[prefix], id)
	}
	for _, prefix := range prefixes {
		if group := groups[prefix]; len(group) > maxToolsNamed {
			lines = append(lines, fmt.Sprintf("%d tools under %s.*", len(group), prefix))
		} else {
			lines = append(lines, strings.Join(group, ", "))
		}
	}
	return lines
}
