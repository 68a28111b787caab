package console

import (
	"fmt"
	"html/template"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// words is what the templates call. None returns markup, so all that they give is escaped.
var words = template.FuncMap{
	"link": link, "reveal": reveal, "grouped": grouped, "amount": money.Format, "join": strings.Join, "freezable": freezable, "meter": meterOf,
	"indented":  indented,
	"usd":       api.USD.Dollars,
	"when":      func(t time.Time) string { return t.UTC().Format("2 Jan 2006 15:04:05") },
	"spaced":    func(name any) string { return strings.ReplaceAll(fmt.Sprint(name), "_", " ") },
	"list":      func(items ...any) []any { return items },
	"anyFreeze": func() *api.FreezeTarget { return new(api.FreezeTarget) },
	"numeric":   regexp.MustCompile(`_(usd|minor|s|in|out)$|^(calls|allowed|denied|pending|waiting|let_past|runs|asked|granted|expired|purchases)$`).MatchString,
	"cell": func(report *api.Report, row []string, column string) string {
		if at := slices.Index(report.Columns, column); at >= 0 {
			return row[at]
		}
		return ""
	},
}

type section struct {
	Title, Path string
	scopes      []string
}

var sections = []section{
	{"Overview", "", []string{scope.AdminAudit}},
	{"Approvals", "approvals", []string{scope.AdminAudit, scope.ApprovalDecide, scope.ApprovalEmergency}},
	{"Runs", "runs", []string{scope.AdminAudit}},
	{"Tools", "tools", []string{scope.AdminAudit, scope.AdminFreeze, scope.AdminPolicy}},
	{"Budgets", "budgets", []string{scope.AdminAudit}},
	{"Costs", "costs", []string{scope.AdminAudit, scope.AdminReconcile}},
	{"Tasks", "tasks", []string{scope.AdminAudit, scope.AdminTasks}},
	{"Exceptions", "exceptions", []string{scope.AdminAudit, scope.AdminReconcile}},
	{"Keys", "keys", []string{scope.AdminKeys}},
	{"Freezes", "freezes", []string{scope.AdminFreeze}},
	{"Reports", "reports", []string{scope.AdminAudit}},
}

// Menu has the sections that the visitor may open, and never none.
func (v *visit) Menu() []section {
	if open := slices.DeleteFunc(slices.Clone(sections), func(s section) bool { return !v.May(s.scopes...) }); len(open) > 0 {
		return open
	}
	return sections[1:2]
}

// reveal spells out the characters that show as nothing, or that reorder their neighbours.
func reveal(text string) string {
	var shown strings.Builder
	for _, character := range text {
		if character == '\n' || character == '\t' || !unicode.In(character, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) {
			shown.WriteRune(character)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, character) {
			fmt.Fprintf(&shown, `\u%04x`, unit)
		}
	}
	return shown.String()
}

func indented(value []byte) string {
	text := jsontext.Value(value).Clone()
	_ = text.Indent(jsontext.WithIndent("  ")) // no value stays none
	return reveal(string(text))
}

func grouped(number any) string {
	digits := fmt.Sprint(number)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// percent is for drawing only.
func percent(part, whole int64) float64 {
	return min(100, math.Round(10_000*float64(part)/float64(max(whole, 1)))/100)
}

type meter struct {
	Spent, Held float64
	Full        bool
}

// meterOf takes amounts of one unit, whether dollars, calls or a currency's minor unit.
func meterOf(spent, held, limit any) meter {
	number := func(amount any) int64 {
		switch amount := amount.(type) {
		case *api.USD:
			return int64(*amount)
		case *int64:
			return *amount
		default:
			n, _ := amount.(int64)
			return n
		}
	}
	return meter{percent(number(spent), number(limit)), percent(number(held), number(limit)), money.Sum(number(spent), number(held)) >= number(limit)}
}
