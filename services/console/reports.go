package console

import (
	"cmp"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/domain/reports"
)

func loadReport(v *visit) (any, error) {
	chosen, err := reports.Find(cmp.Or(v.FormValue("name"), reports.All[0].Name))
	if err != nil {
		return nil, err
	}
	page, asFile := v.page(), v.FormValue("csv") != ""
	if asFile {
		page.Limit = api.MaxReportRows
	}
	report, err := v.remit.Report(v.Context(), chosen.Name, client.Span{Since: v.FormValue("since"), Until: v.FormValue("until")}, page)
	if asFile && err == nil && report.Truncated {
		report, err = nil, api.CodeTooLarge.Problemf("a file holds at most %d rows; narrow the span", api.MaxReportRows)
	} else if asFile && err == nil {
		v.writer.Header().Set("Content-Type", "text/csv; charset=utf-8")
		v.writer.Header().Set("Content-Disposition", "attachment; filename="+chosen.Name+".csv")
		_ = reports.WriteCSV(v.writer, report)
		return nil, errAnswered
	}
	return map[string]any{"All": reports.All, "Chosen": chosen, "Report": partOf(report, err)}, nil
}
