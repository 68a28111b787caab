package console

import (
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
)

func loadRun(v *visit) (any, error) {
	page := v.page()
	page.Limit = api.MaxPageSize
	trail, err := v.remit.Run(v.Context(), strings.TrimSpace(v.FormValue("id")), page)
	if err != nil {
		return nil, err
	}
	payments := map[string]*api.Payment{}
	for _, payment := range trail.Payments {
		payments[payment.CallID] = &payment
	}
	return map[string]any{
		"Trail": trail, "Payments": payments, "Rollbacks": trail.Rollbacks(), "Partial": trail.NextCursor != nil || page.Cursor != "",
		"Budgets": partOf(v.remit.Budgets(v.Context(), trail.RunID, client.Page{Tenant: trail.Tenant})),
	}, nil
}
