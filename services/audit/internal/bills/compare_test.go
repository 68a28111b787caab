package bills

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

func TestEveryWayOfWritingAModelGivesOneName(t *testing.T) {
	for want, spellings := range map[string][]string{
		"gpt-4o":                 {"gpt-4o-2024-08-06, cached input", "gpt-4o, output", "priority | gpt-4o-2024-11-20, input"},
		"gpt-4o-mini":            {"gpt-4o-mini-2024-07-18, input"},
		"gpt-3.5-turbo":          {"gpt-3.5-turbo-0125, input"},
		"gpt-audio":              {"gpt-audio-2025-08-28 audio, input"},
		"ft-gpt-4o":              {"ft-gpt-4o-2024-08-06, input", "ft:gpt-4o-2024-08-06:acme::abc"},
		"text-embedding-ada-002": {"text-embedding-ada-002-v2"},
		"claude-sonnet-4-5":      {"claude-sonnet-4-5-20250929", "Claude Sonnet 4.5"},
		"claude-haiku-3-5":       {"claude-3-5-haiku-latest", "Claude Haiku 3.5", "Claude 3.5 Haiku 2024-10-22"},
		"claude-opus-4":          {"claude-opus-4-0", "claude-opus-4-20250514", "Claude Opus 4"},
		"web_search":             {"web_search", "web search tool calls | gpt-4o", "Web Search Usage"},
	} {
		for _, spelling := range spellings {
			if got := itemName(spelling); got != want {
				t.Errorf("%q gives %q, and should give %q", spelling, got, want)
			}
		}
	}
}

var testPolicy = policy.New(&policy.Document{Models: []policy.Model{
	{ModelID: "fast", UpstreamModel: "gpt-4o", API: policy.OpenAI, BaseURL: "https://eu.api.openai.com/v1"},
	{ModelID: "own-client", UpstreamModel: "gpt-4o", API: policy.OpenAI},
	{ModelID: "gateway", UpstreamModel: "gpt-4o", API: policy.OpenAI, BaseURL: "https://llm.example/v1"},
	{ModelID: "azure", UpstreamModel: "gpt-4o", API: policy.OpenAI, BaseURL: "https://acme.openai.azure.com/openai/v1"},
	{ModelID: "azure-behind-gateway", UpstreamModel: "gpt-4o", API: policy.OpenAI, BaseURL: "https://llm.example/d?api-version=1"},
	{ModelID: "groq", UpstreamModel: "gpt-4o", API: policy.OpenAI, BaseURL: "https://api.groq.com/openai/v1"},
	{ModelID: "local", UpstreamModel: "llama", API: policy.OpenAI, BaseURL: "http://localhost:11434/v1"},
	{ModelID: "claude", UpstreamModel: "claude-opus-4-1", API: policy.OpenAI, BaseURL: "https://api.anthropic.com/v1"},
}})

const cent = api.Dollar / 100

// compare compares OpenAI's bill for the first two days of December, and describes the rows.
func compare(lines []commands.BillLine, usage ...Usage) (string, api.BillComparison) {
	for i := range usage {
		usage[i].Policy = testPolicy
		usage[i].Calls = 1
	}
	bill := &commands.Bill{Provider: policy.OpenAI, Days: []string{first, second}, Lines: lines}
	result := Compare(bill, usage, time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))
	var rows []string
	for _, row := range result.Rows {
		rows = append(rows, fmt.Sprint(row.Day[8:], " ", row.Model, " ", row.Finding, " ", row.DifferenceUSD))
	}
	return strings.Join(rows, "; "), result
}

const before, first, second = "2026-11-30", "2026-12-01", "2026-12-02"

func TestOnlyTheCallsThatWentToTheProviderCount(t *testing.T) {
	lines := []commands.BillLine{{Day: first, Item: "gpt-4o-2024-08-06, input", CostUSD: api.Dollar}}
	for model, counts := range map[string]bool{
		"fast": true, "own-client": true, "gateway": true, "gpt-4o": true,
		"azure": false, "azure-behind-gateway": false, "groq": false, "local": false, "claude": false, "unknown": false,
	} {
		rows, result := compare(lines, Usage{Day: first, Model: model, CostUSD: api.Dollar})
		if want := map[bool]string{true: "01 gpt-4o equal 0", false: "01 gpt-4o billed_more 1"}[counts]; rows != want {
			t.Errorf("%s gives %s", model, rows)
		}
		if warned := len(result.Warnings) > 0; warned != (model == "gateway") {
			t.Errorf("%s gives the warnings %q", model, result.Warnings)
		}
	}
}

func TestADifferenceIsCalledWhatExplainsIt(t *testing.T) {
	line := func(day, item string, cost api.USD) commands.BillLine {
		return commands.BillLine{Day: day, Item: item, CostUSD: cost, RoundingUSD: cent / 2}
	}
	used := func(day string, cost, overnight api.USD) Usage {
		return Usage{Day: day, Model: "fast", UpstreamModel: "gpt-4o-2024-11-20", CostUSD: cost, OvernightUSD: overnight}
	}
	twoRows := []commands.BillLine{line(first, "gpt-4o, input", 40*cent), line(first, "gpt-4o, output", 60*cent)}
	for _, each := range []struct {
		lines []commands.BillLine
		usage []Usage
		want  string
	}{
		{twoRows, []Usage{used(first, 99*cent, 0)}, "01 gpt-4o rounding 0.01"},
		{twoRows, []Usage{used(first, 98*cent, 0)}, "01 gpt-4o billed_more 0.02"},
		{twoRows, []Usage{used(first, 102*cent, 0)}, "01 gpt-4o billed_less 0.02"},
		{twoRows, []Usage{used(second, api.Dollar, 0)}, "01 gpt-4o billed_more 1; 02 gpt-4o billed_less 1"},
		{twoRows, []Usage{used(before, 5*api.Dollar, api.Dollar)}, "01 gpt-4o midnight 1"},
		{twoRows, []Usage{used(first, 2*api.Dollar, api.Dollar)}, "01 gpt-4o midnight 1"},
		{twoRows, []Usage{used(first, 50*cent, 50*cent)}, "01 gpt-4o billed_more 0.5"},
		{[]commands.BillLine{line(first, "o3, input", cent), line(first, "o3, output", 0)}, nil, "01 o3 billed_more 0.01"},
		{
			[]commands.BillLine{line(first, "web search tool calls", cent)},
			[]Usage{{Day: first, Model: "fast", Tool: "openai.web_search", CostUSD: cent}, {Day: first, Model: "fast", Tool: "crm", CostUSD: cent}},
			"01 web_search equal 0",
		},
		{
			[]commands.BillLine{line(first, "", 3*api.Dollar)},
			[]Usage{used(first, api.Dollar, 0), {Day: first, Model: "fast", UpstreamModel: "o3", CostUSD: api.Dollar}},
			"01  billed_more 1",
		},
	} {
		if got, _ := compare(each.lines, each.usage...); got != each.want {
			t.Errorf("got %s\nwant %s", got, each.want)
		}
	}

	_, result := compare(twoRows, used(second, 30*cent, 0), used(before, api.Dollar, 0))
	if got := fmt.Sprint(result.BilledUSD, result.MeteredUSD, result.BilledMoreUSD, result.BilledLessUSD); got != "1 0.3 1 0.3" {
		t.Errorf("the totals are %s", got)
	}
}
