package console

import (
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/testbed"
)

var overviewNow = time.Date(2026, time.January, 30, 12, 45, 0, 0, time.UTC)

func TestAPeriodEndsWithTheCurrentStep(t *testing.T) {
	for name, want := range map[string]string{"": "2026-01-29 13:00:00", "7d": "2026-01-24 00:00:00", "30d": "2026-01-01 00:00:00"} {
		if got := testbed.Must(findPeriod(name)).start(overviewNow).Format(time.DateTime); got != want {
			t.Errorf("the period %q starts at %s, want %s", name, got, want)
		}
	}
}

func TestTheOverviewHasABarForEachStep(t *testing.T) {
	week := testbed.Must(findPeriod("7d"))
	var page overviewPage
	page.setSeries(&api.Report{
		Columns: []string{"day", "allowed", "denied", "model_cost_usd", "tool_cost_usd"},
		Rows:    [][]string{{"2026-01-25", "10", "0", "3", "1"}, {"2026-01-30", "5", "2", "0", "2"}},
	}, week, week.start(overviewNow))

	if page.CostUSD != 6*api.Dollar || page.Allowed != 15 || page.Denied != 2 {
		t.Errorf("the totals are %s, %d and %d", page.CostUSD.Dollars(), page.Allowed, page.Denied)
	}
	costs := page.CostChart
	if len(costs.Bars) != 7 || costs.MaxLabel != "$4.00" || costs.FirstLabel != "24 Jan" || costs.LastLabel != "30 Jan" {
		t.Fatalf("the chart is %+v", costs)
	}
	for i, want := range map[int]bar{
		0: {Tooltip: "24 Jan: Models $0.00, Tools $0.00", X: 1},
		1: {Tooltip: "25 Jan: Models $3.00, Tools $1.00", X: 11, LowerHeight: 75, UpperHeight: 25},
		6: {Tooltip: "30 Jan: Models $0.00, Tools $2.00", X: 61, UpperHeight: 50},
	} {
		if costs.Bars[i] != want {
			t.Errorf("bar %d is %+v, want %+v", i, costs.Bars[i], want)
		}
	}
}
