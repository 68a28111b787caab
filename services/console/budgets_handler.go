package console

// loadBudgets lists the budgets that are in use, apart from those of single runs.
func loadBudgets(r *request) (any, error) { return r.api.Budgets(r.ctx, "", r.listPage()) }
