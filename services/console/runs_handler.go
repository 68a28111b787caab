package console

import (
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
)

func loadRuns(r *request) (any, error) {
	activeOnly := r.Value("active") != ""
	return r.api.Runs(r.ctx, activeOnly, r.listPage())
}

// loadRun takes the run's id from the query and not from the path, because agents choose run ids freely.
func loadRun(r *request) (any, error) {
	calls := r.listPage()
	calls.Limit = api.MaxPageSize
	trail, err := r.api.Run(r.ctx, strings.TrimSpace(r.Value("id")), calls)
	if err != nil {
		return nil, err
	}
	budgets := sectionOf(r.api.Budgets(r.ctx, trail.RunID, client.Page{Tenant: trail.Tenant}))
	return newRunPage(trail, calls.Cursor, budgets), nil
}
