package spending

import (
	"cmp"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

// printBill prints the rows in which a provider's bill differs from what Remit metered, and counts the others.
func printBill(out *cmdutil.Output, bill *api.BillComparison) {
	for _, warning := range bill.Warnings {
		out.Linef("Warning: %s", warning)
	}
	calls := "all tenants"
	if bill.Tenant != "" {
		calls = "only the tenant " + bill.Tenant
	}
	out.Linef("From %s to %s (UTC), %s billed %s, and Remit metered %s for %s.",
		bill.FirstDay, bill.LastDay, bill.Provider, bill.BilledUSD.Dollars(), bill.MeteredUSD.Dollars(), calls)

	agreeing, differing := 0, 0
	for _, row := range bill.Rows {
		if row.Finding == api.BillEqual || row.Finding == api.BillRounding {
			agreeing++
			continue
		}
		if differing == 0 {
			out.Row("DAY", "MODEL", "BILLED", "METERED", "DIFFERENCE", "CALLS", "ESTIMATED", "FINDING")
		}
		differing++
		sign := "+"
		if row.BilledUSD < row.MeteredUSD {
			sign = "-"
		}
		out.Row(row.Day, cmp.Or(row.Model, "all"), row.BilledUSD.Dollars(), row.MeteredUSD.Dollars(), sign+row.DifferenceUSD.Dollars(),
			row.Calls, row.EstimatedUSD.Dollars(), row.Finding)
	}
	out.Linef("Rows that are equal, or differ only by rounding: %d of %d. --json lists them all.", agreeing, len(bill.Rows))

	if bill.BilledMoreUSD > 0 {
		out.Linef("Billed and not metered: %s. That is use which went around Remit, unless the policy's prices are too low.",
			bill.BilledMoreUSD.Dollars())
	}
	if bill.BilledLessUSD > 0 {
		out.Linef("Metered and not billed: %s. Look for discounts, estimates, and calls that another account paid for.",
			bill.BilledLessUSD.Dollars())
	}
	if bill.CreditsUSD > 0 {
		out.Linef("Credits, which are left out of the comparison: %s.", bill.CreditsUSD.Dollars())
	}
}
