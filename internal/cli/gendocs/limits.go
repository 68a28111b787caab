package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

const limitsIntro = `These limits are built into Remit, which refuses what goes past one unless the last column says otherwise. Whatever is
under way must also fit in [the memory budget](overload.md#memory).
`

// limitSection is a section of the page of limits. Its note follows its table.
type limitSection struct {
	title string
	note  string
}

// limitSections has the sections that a directive may name, in the page's order.
var limitSections = []limitSection{
	{title: "Requests", note: "[Overload](overload.md) says how tenants share a limit. The limits that you can change are [settings](settings.md)."},
	{title: "Calls"},
	{title: "Policies", note: "A condition is measured in CEL cost units. A unit of a schema check is about one subschema applied to one value.\n" +
		"In a recursive `oneOf` or `anyOf`, give each branch a `const` or `enum` property, or the cost can multiply with each level."},
	{title: "Approvals"},
	{title: "Models", note: "A stored id names something that a provider keeps, such as a response or a file."},
	{title: "MCP and hooks"},
	{title: "Agents over NATS"},
	{title: "Spending"},
	{title: "Reconciliation"},
	{title: "Keys and freezes", note: "See [keys and freezes](access.md)."},
	{title: "Identity", note: "See [workload identity](identity.md) and [signing in](sign-in.md)."},
	{title: "Reports and the console"},
}

// limit is one row of the page.
type limit struct {
	section     string
	description string
	// figure is the constant's value with its unit, such as "16 MiB".
	figure string
	// consequence is what happens past the limit. It is empty for a plain refusal.
	consequence string
}

// parseLimit returns the row that a directive describes. It takes the text after limitDirective, and the value and the
// type's name of the constant below it.
func parseLimit(text string, value int64, typeName string) (limit, error) {
	fields := strings.Split(text, "|")
	for i := range fields {
		fields[i] = strings.TrimSpace(fields[i])
	}
	if len(fields) < 3 || len(fields) > 4 || slices.Contains(fields, "") {
		return limit{}, errors.New("want SECTION | UNIT | DESCRIPTION, and optionally | WHAT HAPPENS PAST IT")
	}

	row := limit{section: fields[0], description: fields[2]}
	if len(fields) == 4 {
		row.consequence = fields[3]
	}
	if !slices.ContainsFunc(limitSections, func(section limitSection) bool { return section.title == row.section }) {
		return limit{}, fmt.Errorf("the section %q is not in limitSections", row.section)
	}
	var err error
	row.figure, err = formatFigure(value, typeName, fields[1])
	return row, err
}

func limitsPage(limits []limit) string {
	page := new(strings.Builder)
	fmt.Fprintf(page, "%s# Limits\n\n%s", generatedNote, limitsIntro)
	for _, section := range limitSections {
		fmt.Fprintf(page, "\n## %s\n\n| What | Limit | Past it |\n|---|--:|---|\n", section.title)
		for _, row := range limits {
			if row.section == section.title {
				page.WriteString(tableRow(row.description, row.figure, row.consequence))
			}
		}
		if section.note != "" {
			fmt.Fprintf(page, "\n%s\n", section.note)
		}
	}
	return page.String()
}
