package httpapi

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
	"github.com/remit-gateway/remit/services/gateway/internal/statement"
)

// importAll gives each part of a file to its service. Bills come first, since they change nothing and need a further
// scope. Status reports come last, so that a transfer which the file's own records charge is not voided.
func (a *API) importAll(
	x *router.Exchange, request commands.Records, parsed *statement.Statement, response *importResponse,
) (*api.Reconciled, error) {
	var comparisons []api.BillComparison
	for _, bill := range parsed.Bills.All() {
		bill.Tenant = request.Tenant
		compared, err := edge.Send(x.Context(), a.Client, x.KeyID, commands.CompareBill, bill)
		if err != nil {
			return nil, err
		}
		comparisons = append(comparisons, compared)
	}

	totals, err := a.reconcile(x, request, parsed, response)
	if err != nil {
		return nil, err
	}
	totals.Bills = comparisons

	if len(parsed.StatusReports) > 0 {
		reports := commands.TransferReports{Tenant: request.Tenant, Reports: parsed.StatusReports, DryRun: request.DryRun != ""}
		statuses, err := edge.Send(x.Context(), a.Client, x.KeyID, commands.ReportTransfers, reports)
		if err != nil {
			return nil, err
		}
		totals.TransferStatuses = &statuses
	}
	return totals, nil
}
