package statement

import (
	"fmt"
	"strings"
	"testing"
)

const (
	openAICosts = `start_time,end_time,start_time_iso,end_time_iso,amount_value,amount_currency,line_item,project_id,user_email
1796083200,1796169600,2026-12-01T00:00:00,2026-12-02T00:00:00,0.002878000000000000000,usd,"gpt-5, input",a,ann@example.com
1796083200,1796169600,2026-12-01T00:00:00,2026-12-02T00:00:00,1.2E-7,usd,"gpt-5, input",b,
1796083200,1796169600,2026-12-01T00:00:00,2026-12-02T00:00:00,0E-6176,usd,"gpt-5, cached input",a,
1796169600,1796256000,2026-12-02T00:00:00+00:00,2026-12-03T00:00:00+00:00,,,,,
`
	anthropicCosts = `usage_date_utc,model,workspace,context_window,token_type,cost_usd,list_price_usd,cost_type
2026-12-13,Claude Sonnet 4.5,Default,≤ 200k,input_no_cache,1234.50,1300.00,token
2026-12-13,Claude Sonnet 4.5,Default,≤ 200k,output,0.00,,token
2026-12-15,--,Default,--,--,0.03,,web_search
`
	anthropicBill = "anthropic 3 days: 2026-12-13 Claude Sonnet 4.5=1234.5±0.01 2026-12-15 web_search=0.03±0.005"
)

func readBill(file string) string {
	read, err := Read(strings.NewReader(file), int64(len(file)), Options{})
	if err != nil {
		return err.Error()
	}
	var text string
	for _, bill := range read.Bills.All() {
		text += fmt.Sprintf("%s %d days:", bill.Provider, len(bill.Days))
		for _, line := range bill.Lines {
			text += fmt.Sprintf(" %s %s=%s±%s", line.Day, line.Item, line.CostUSD, line.RoundingUSD)
		}
	}
	if read.Count > 0 {
		return "it has records"
	}
	return text
}

func TestACostExportIsABillAsItIsDownloadedOrSavedAgain(t *testing.T) {
	saved := strings.NewReplacer(",", ";", "1234.50", "1.234,5", "0.0", "0,0", "2026-12-13", "13.12.2026", "2026-12-15", "15.12.2026", "\n", "\r\n")
	for file, want := range map[string]string{
		openAICosts:                   "openai 2 days: 2026-12-01 gpt-5, cached input=0±0.000000001 2026-12-01 gpt-5, input=0.00287812±0.000000002",
		anthropicCosts:                anthropicBill,
		saved.Replace(anthropicCosts): anthropicBill,
		"Costs in December\n\n" + strings.Replace(anthropicCosts, "1234.50", `"$1,234.50"`, 1) + "Total,,,,,1234.53,,\n": anthropicBill,
	} {
		if got := readBill(file); got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}

func TestACostExportThatIsUnclearIsRefused(t *testing.T) {
	for file, want := range map[string]string{
		"usage_date_utc;cost_usd\n2026-12-01;1,234\n":                "line 2: the amount \"1,234\" may have a decimal mark",
		"usage_date_utc,cost_usd\n01/12/2026,1.00\n":                 "--dates",
		"usage_date_utc,cost_usd\n2026-12-01,€1.00\n":                "is no amount in USD",
		"usage_date_utc,model,cost_usd\n2026-12-01,Claude Opus 4,\n": "line 2: the amount is missing",
		"usage_date_utc,model_version,usage_output_tokens\n":         "export the costs",
		strings.Replace(openAICosts, "1796169600", "1796688000", 1):  "line 2: the cost from 2026-12-01T00:00:00Z to 2026-12-08T00:00:00Z",
		strings.Replace(openAICosts, "usd", "eur", 1):                `line 2: the cost is in "eur"`,
	} {
		if got := readBill(file); !strings.Contains(got, want) {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}
