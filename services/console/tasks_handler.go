package console

// loadTasks lists the tasks of every status.
func loadTasks(r *request) (any, error) { return r.api.Tasks(r.ctx, "", r.listPage()) }
