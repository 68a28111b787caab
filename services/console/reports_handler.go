package console

import (
	"cmp"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/domain/reports"
)

type reportsPage struct {
	All    []*reports.Report
	Chosen *reports.Report
	Result section[api.Report]
}

// loadReport shows a report, or downloads it as a file. If the report fails, the page still has the form to change it.
func loadReport(r *request) (any, error) {
	chosen, err := reports.Find(cmp.Or(r.Value("name"), reports.All[0].Name))
	if err != nil {
		return nil, err
	}
	span := client.Span{Since: r.Value("since"), Until: r.Value("until")}
	page := &reportsPage{All: reports.All, Chosen: chosen}
	if r.Value("csv") == "" {
		page.Result = sectionOf(r.api.Report(r.ctx, chosen.Name, span, r.listPage()))
		return page, nil
	}
	report, err := fetchCompleteReport(r, chosen.Name, span)
	if err != nil {
		page.Result = sectionOf[api.Report](nil, err)
		return page, nil
	}
	return csvFile{name: chosen.Name + ".csv", report: report}, nil
}

// fetchCompleteReport returns all of a report's rows or an error, because a file cannot show that rows are missing.
func fetchCompleteReport(r *request, name string, span client.Span) (*api.Report, error) {
	allRows := r.listPage()
	allRows.Limit = api.MaxReportRows
	report, err := r.api.Report(r.ctx, name, span, allRows)
	if err == nil && report.Truncated {
		return nil, api.CodeTooLarge.Problemf("a file holds at most %d rows; choose a shorter period", api.MaxReportRows)
	}
	return report, err
}
