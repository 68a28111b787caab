package costexport

import (
	"fmt"
	"strings"
	"testing"
)

const (
	openAIPage = `{"object":"page","has_more":true,"next_page":"p2","data":[
		{"object":"bucket","start_time":1796083200,"end_time":1796169600,"results":[
			{"amount":{"value":0.1,"currency":"usd"},"line_item":"gpt-5, input","project_id":"a"},
			{"amount":{"value":"0.2000000004000","currency":"usd"},"line_item":"gpt-5, input","project_id":"b"},
			{"amount":{"value":0E-6176,"currency":"usd"},"line_item":"gpt-5, cached input"},
			{"amount":{"value":2.5e-7,"currency":"usd"},"line_item":null},
			{"amount":{"value":-5,"currency":"usd"},"line_item":"credit"}]},
		{"object":"bucket","start_time":1796169600,"end_time":1796256000,"results":[]}]}`
	anthropicPage = `{"has_more":false,"next_page":null,"data":[{"starting_at":"2026-12-01T00:00:00Z","ending_at":"2026-12-02T00:00:00Z","results":[
		{"currency":"USD","amount":"123.45","model":"claude-sonnet-4-5-20250929","cost_type":"tokens","description":"Input"},
		{"currency":"USD","amount":"300","model":null,"cost_type":"web_search","description":"Web Search Usage"}]}]}`

	openAIBill    = "openai [2026-12-01 2026-12-02] credits=5 =0.00000025 gpt-5, cached input=0 gpt-5, input=0.3"
	anthropicBill = "anthropic [2026-12-01] credits=0 claude-sonnet-4-5-20250929=1.2345 web_search=3"
)

func read(file string) string {
	var bills Bills
	hasMore, err := bills.ReadJSON(strings.NewReader(file))
	if err != nil {
		return err.Error()
	}
	var words []string
	for _, bill := range bills.All() {
		words = append(words, fmt.Sprintf("%s %v credits=%s", bill.Provider, bill.Days, bill.CreditsUSD))
		for _, line := range bill.Lines {
			words = append(words, fmt.Sprintf("%s=%s", line.Item, line.CostUSD))
		}
	}
	return fmt.Sprintf("%s more=%t", strings.Join(words, " "), hasMore)
}

func TestTheCostAPIsAreReadExactly(t *testing.T) {
	_, buckets, _ := strings.Cut(strings.TrimSuffix(anthropicPage, "}"), `"data":`)
	for file, want := range map[string]string{
		openAIPage:                        openAIBill + " more=true",
		anthropicPage:                     anthropicBill + " more=false",
		buckets:                           anthropicBill + " more=false",
		anthropicPage + "\n" + openAIPage: anthropicBill + " " + openAIBill + " more=true",
		"[" + anthropicPage + "," + anthropicPage + "]": anthropicBill + " more=false",
	} {
		if got := read(file); got != want || !DetectJSON([]byte(file)) {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}

func TestJSONThatCannotBeComparedIsRefused(t *testing.T) {
	edited := func(page, old, replacement string) string { return strings.Replace(page, old, replacement, 1) }
	for file, want := range map[string]string{
		anthropicPage + edited(anthropicPage, "300", "301"):               "two exports have different costs for 2026-12-01",
		edited(anthropicPage, "2026-12-02", "2026-12-08"):                 "is not for one day in UTC",
		strings.ReplaceAll(anthropicPage, ":00Z", ":00+01:00"):            "is not for one day in UTC",
		edited(anthropicPage, "USD", "EUR"):                               `2026-12-01: the cost is in "EUR"`,
		edited(anthropicPage, `"300"`, `"3/4"`):                           "is no decimal number",
		edited(anthropicPage, `"300"`, `"1e999"`):                         "is too large",
		edited(anthropicPage, `"amount"`, `"output_tokens"`):              "export the costs",
		anthropicPage + strings.ReplaceAll(anthropicPage, "2026", "2030"): "spans more than 800 days",
		edited(anthropicPage, "2026-12-01", "2026/12/01"):                 "starting_at",
		anthropicPage[:200]:        "cut short",
		"[" + anthropicPage:        "cut short",
		`{"error":{"message":""}}`: "not an answer",
		`{"data":"x"}`:             "not an answer",
	} {
		if got := read(file); !strings.Contains(got, want) {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}
