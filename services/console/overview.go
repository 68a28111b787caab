package console

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// period is a span of the overview, as whole steps that end with the current one.
type period struct {
	steps                   int
	step                    time.Duration
	report, rowTime, labels string
}

var periods = map[string]period{
	"24h": {24, time.Hour, "cost-by-hour", time.DateTime, "2 Jan 15:04"},
	"7d":  {7, 24 * time.Hour, "cost-by-day", time.DateOnly, "2 Jan"},
	"30d": {30, 24 * time.Hour, "cost-by-day", time.DateOnly, "2 Jan"},
}

type overview struct {
	Period                    string
	Cost, Decisions           chart
	CostUSD                   api.USD
	Allowed, Denied           int64
	Waiting                   part[api.List[api.Approval]]
	Tools, Costliest, Denials part[api.Report]
}

func loadOverview(v *visit) (any, error) {
	if !v.May(scope.AdminAudit) {
		http.Redirect(v.writer, v.Request, link(v.Menu()[0].Path), http.StatusSeeOther)
		return nil, errAnswered
	}
	o := &overview{Period: cmp.Or(v.FormValue("period"), "24h")}
	p, known := periods[o.Period]
	if !known {
		return nil, api.CodeInvalid.Problemf("the period is 24h, 7d or 30d")
	}
	first := time.Now().UTC().Truncate(p.step).Add(-time.Duration(p.steps-1) * p.step)
	span, tenant := client.Span{Since: first.Format(time.RFC3339)}, v.page().Tenant
	var parts sync.WaitGroup
	for name, into := range map[string]*part[api.Report]{"cost-by-tool": &o.Tools, "costliest-runs": &o.Costliest, "denials": &o.Denials} {
		parts.Go(func() { *into = partOf(v.remit.Report(v.Context(), name, span, client.Page{Limit: 5, Tenant: tenant})) })
	}
	o.Waiting = partOf(v.remit.Approvals(v.Context(), api.ApprovalPending, client.Page{Tenant: tenant}))
	series, err := v.remit.Report(v.Context(), p.report, span, client.Page{Tenant: tenant})
	if parts.Wait(); err != nil {
		return nil, err
	}
	o.plot(series, p, first)
	return o, nil
}

func (o *overview) plot(series *api.Report, p period, first time.Time) {
	o.Cost, o.Decisions = chart{Title: "Cost", Lower: "Models", Upper: "Tools", Kind: "cost"}, chart{Title: "Decisions", Lower: "Allowed", Upper: "Denied", Kind: "decisions"}
	for i := range p.steps {
		start := first.Add(time.Duration(i) * p.step)
		at := slices.IndexFunc(series.Rows, func(row []string) bool { return row[0] == start.Format(p.rowTime) })
		cell := func(column string) string {
			if at < 0 {
				return "0"
			}
			return series.Rows[at][slices.Index(series.Columns, column)]
		}
		models, _ := api.ParseUSD(cell("model_cost_usd"))
		tools, _ := api.ParseUSD(cell("tool_cost_usd"))
		allowed, _ := strconv.ParseInt(cell("allowed"), 10, 64)
		denied, _ := strconv.ParseInt(cell("denied"), 10, 64)
		o.CostUSD, o.Allowed, o.Denied = api.USD(money.Sum(int64(o.CostUSD), money.Sum(int64(models), int64(tools)))), o.Allowed+allowed, o.Denied+denied
		o.Cost.Bars = append(o.Cost.Bars, bar{Label: start.Format(p.labels), lower: int64(models), upper: int64(tools)})
		o.Decisions.Bars = append(o.Decisions.Bars, bar{Label: start.Format(p.labels), lower: allowed, upper: denied})
	}
	o.Cost.lay(func(n int64) string { return api.USD(n).Dollars() })
	o.Decisions.lay(func(n int64) string { return grouped(n) })
}

// chart is stacked bars in a box 100 high, each 10 wide.
type chart struct {
	Title, Lower, Upper, Kind string
	Bars                      []bar
	Width                     int
	Top, From, To             string
}

type bar struct {
	Label                    string
	lower, upper             int64
	X                        int
	LowerHeight, UpperHeight float64
}

func (c *chart) lay(format func(int64) string) {
	var tallest int64
	for _, b := range c.Bars {
		tallest = max(tallest, money.Sum(b.lower, b.upper))
	}
	c.Width, c.Top, c.From, c.To = 10*len(c.Bars), format(tallest), c.Bars[0].Label, c.Bars[len(c.Bars)-1].Label
	for i := range c.Bars {
		b := &c.Bars[i]
		b.X, b.LowerHeight, b.UpperHeight = 10*i+1, percent(b.lower, tallest), percent(b.upper, tallest)
		b.Label = fmt.Sprintf("%s: %s %s, %s %s", b.Label, c.Lower, format(b.lower), c.Upper, format(b.upper))
	}
}
