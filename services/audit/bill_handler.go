package audit

import (
	"cmp"
	"context"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/audit/internal/bills"
)

// compareBill sets a provider's bill against the metered calls. The caller has the bill already, so what needs guarding
// is the calls: as in every report, a tenant's key sees only that tenant's. The bill is not kept.
func (a *audit) compareBill(ctx context.Context, by commands.By[commands.Bill]) (api.BillComparison, error) {
	bill := &by.Input
	who, err := a.admit(ctx, by.KeyID, needAudit, commands.Page{Tenant: bill.Tenant})
	if err != nil {
		return api.BillComparison{}, err
	}
	if len(bill.Days) == 0 {
		return api.BillComparison{}, api.CodeInvalid.Problemf("the bill covers no day")
	}
	first, firstErr := time.Parse(time.DateOnly, bill.Days[0])
	last, lastErr := time.Parse(time.DateOnly, bill.Days[len(bill.Days)-1])
	if err := cmp.Or(firstErr, lastErr); err != nil {
		return api.BillComparison{}, err
	}
	// The day before counts for its calls that ran across midnight.
	usage, err := a.views.ModelCosts(ctx, commands.Span{Since: first.AddDate(0, 0, -1), Until: last.AddDate(0, 0, 1)}, who.tenant)
	if err != nil {
		return api.BillComparison{}, err
	}
	compared := bills.Compare(bill, usage, who.now)
	compared.Tenant = who.tenant
	return compared, nil
}
