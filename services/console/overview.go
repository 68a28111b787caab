package console

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/money"
)

// period is a span of time that the overview can show. It consists of whole steps, of which the last is the current one.
type period struct {
	// Name is the value of the parameter period, and Title its name in the selector.
	Name, Title string
	steps       int
	step        time.Duration
	// report has a row for each step with calls. Its first column is the step's start, in the layout rowLayout.
	report, rowLayout string
	// labelLayout formats a step's start for the charts.
	labelLayout string
}

// periods lists the choices. The first is the default.
var periods = []period{
	{"24h", "24 hours", 24, time.Hour, "cost-by-hour", time.DateTime, "2 Jan 15:04"},
	{"7d", "7 days", 7, 24 * time.Hour, "cost-by-day", time.DateOnly, "2 Jan"},
	{"30d", "30 days", 30, 24 * time.Hour, "cost-by-day", time.DateOnly, "2 Jan"},
}

func findPeriod(name string) (period, error) {
	name = cmp.Or(name, periods[0].Name)
	at := slices.IndexFunc(periods, func(p period) bool { return p.Name == name })
	if at < 0 {
		return period{}, api.CodeInvalid.Problemf("the period is 24h, 7d or 30d")
	}
	return periods[at], nil
}

// start returns the beginning of the period's first step, in UTC.
func (p period) start(now time.Time) time.Time {
	return now.UTC().Truncate(p.step).Add(-time.Duration(p.steps-1) * p.step)
}

type overviewPage struct {
	Periods []period
	// Period is the name of the one that is shown.
	Period string

	CostUSD                  api.USD
	Allowed, Denied          int64
	CostChart, DecisionChart chart

	Pending                                section[api.List[api.Approval]]
	CostliestRuns, CostliestTools, Denials section[api.Report]
}

// setSeries fills in the totals and the charts from the period's report. A step that has no row counts as zero.
func (o *overviewPage) setSeries(report *api.Report, p period, start time.Time) {
	var costs, decisions []point
	for i := range p.steps {
		stepStart := start.Add(time.Duration(i) * p.step)
		cost := point{label: stepStart.Format(p.labelLayout)}
		decision := point{label: cost.label}
		at := slices.IndexFunc(report.Rows, func(row []string) bool { return row[0] == stepStart.Format(p.rowLayout) })
		if at >= 0 {
			row := report.Rows[at]
			cost.lower = usdCell(report, row, "model_cost_usd")
			cost.upper = usdCell(report, row, "tool_cost_usd")
			decision.lower = countCell(report, row, "allowed")
			decision.upper = countCell(report, row, "denied")
		}
		costs = append(costs, cost)
		decisions = append(decisions, decision)
		o.CostUSD = api.USD(money.Sum(int64(o.CostUSD), money.Sum(cost.lower, cost.upper)))
		o.Allowed += decision.lower
		o.Denied += decision.upper
	}

	o.CostChart = chart{Title: "Cost", Class: "cost", Lower: "Models", Upper: "Tools"}
	o.CostChart.plot(costs, func(n int64) string { return api.USD(n).Dollars() })
	o.DecisionChart = chart{Title: "Decisions", Class: "decisions", Lower: "Allowed", Upper: "Denied"}
	o.DecisionChart.plot(decisions, func(n int64) string { return formatCount(n) })
}

// usdCell returns a cell of dollars in the units of api.USD. The API wrote the cell, so it is well formed.
func usdCell(report *api.Report, row []string, column string) int64 {
	amount, _ := api.ParseUSD(reportCell(report, row, column))
	return int64(amount)
}

func countCell(report *api.Report, row []string, column string) int64 {
	count, _ := strconv.ParseInt(reportCell(report, row, column), 10, 64)
	return count
}
