package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/domain/reports"
)

func spanFlags(command *cobra.Command, defaultSince string) *client.Span {
	span := new(client.Span)
	command.Flags().StringVar(&span.Since, "since", "", "a day, a time, or how long ago, such as 7d; the default is "+defaultSince)
	command.Flags().StringVar(&span.Until, "until", "", "the same; a day is included")
	return span
}

func reportCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "report [NAME]", Short: "Answer a ready-made question about cost, limits, approvals or scopes; without a name, list them",
		Example: "  remit report chargeback --since 2026-12-01 --until 2026-12-31 --csv > december.csv", Args: cobra.MaximumNArgs(1),
	}
	var page client.Page
	span, asCSV := spanFlags(command, "30d"), command.Flags().Bool("csv", false, "print all rows as CSV, which a spreadsheet opens safely")
	command.Flags().StringVar(&page.Tenant, "tenant", "", "only this tenant")
	command.Flags().IntVar(&page.Limit, "limit", api.DefaultPageSize, "most rows to show, or 0 for all")
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(args) == 0 {
			return show(command, reports.All, func(out *output) {
				for _, report := range reports.All {
					out.row(report.Name, report.Title+". "+report.Description)
				}
			})
		}
		if page.Limit == 0 || (*asCSV && !command.Flags().Changed("limit")) {
			page.Limit = api.MaxReportRows
		}
		remit, err := connect()
		if err != nil {
			return err
		}
		report, err := remit.Report(command.Context(), args[0], *span, page)
		if err != nil {
			return err
		} else if report.Truncated {
			defer command.PrintErrf("There are more than these %d rows; raise --limit, or narrow the span.\n", len(report.Rows))
		}
		if *asCSV {
			return reports.WriteCSV(command.OutOrStdout(), report)
		}
		return show(command, report, func(out *output) { printReport(out, report) })
	}
	return command
}

func printReport(out *output, report *api.Report) {
	out.linef("%s, from %s to %s", report.Title, cellText(report.Since), cellText(report.Until))
	if len(report.Rows) == 0 {
		out.linef("There is nothing in that span.")
		return
	}
	header := strings.Split(strings.ToUpper(strings.ReplaceAll(strings.Join(report.Columns, ","), "_", " ")), ",")
	for _, row := range append([][]string{header}, report.Rows...) {
		cells := make([]any, len(row))
		for i := range row {
			cells[i] = row[i]
		}
		out.row(cells...)
	}
}
