package console

import (
	"sync"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// maxOverviewRows limits the rows in each of the overview's rankings.
const maxOverviewRows = 5

// loadOverview serves the console's start page. A person who may not read reports is sent to the first page of their menu.
func loadOverview(r *request) (any, error) {
	if !r.May(scope.AdminAudit) {
		return redirect(link(r.Menu[0].Path)), nil
	}
	p, err := findPeriod(r.Value("period"))
	if err != nil {
		return nil, err
	}
	start := p.start(time.Now())
	span := client.Span{Since: start.Format(time.RFC3339)}
	tenant := r.listPage().Tenant
	ranking := func(name string) section[api.Report] {
		return sectionOf(r.api.Report(r.ctx, name, span, client.Page{Limit: maxOverviewRows, Tenant: tenant}))
	}

	overview := &overviewPage{Periods: periods, Period: p.Name}
	var rankings sync.WaitGroup
	rankings.Go(func() { overview.CostliestRuns = ranking("costliest-runs") })
	rankings.Go(func() { overview.CostliestTools = ranking("cost-by-tool") })
	rankings.Go(func() { overview.Denials = ranking("denials") })
	overview.Pending = sectionOf(r.api.Approvals(r.ctx, api.ApprovalPending, client.Page{Tenant: tenant}))
	series, err := r.api.Report(r.ctx, p.report, span, client.Page{Tenant: tenant})
	rankings.Wait()
	if err != nil {
		return nil, err
	}
	overview.setSeries(series, p, start)
	return overview, nil
}
