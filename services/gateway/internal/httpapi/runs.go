package httpapi

import (
	"cmp"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

func (a *API) runRoutes() []router.Route {
	return []router.Route{
		{
			Pattern: "GET /v1/budgets",
			Name:    "listBudgets",
			Summary: "List what is held and spent under each limit, in one run or across runs.",
			Query:   paged("run_id"),
			Handler: forward(a.Client, commands.ListBudgets, readRunPage),
		},
		{
			Pattern: "GET /v1/runs",
			Name:    "listRuns",
			Summary: "List runs, newest first. Needs admin:audit.",
			Query:   paged("active"),
			Handler: forward(a.Client, commands.ListRuns, readRunFilter),
		},
		{
			Pattern: "GET /v1/runs/{run_id}",
			Name:    "getRun",
			Summary: "Get a run's calls and cost. Needs admin:audit, or a key that made calls in the run.",
			Query:   paged(),
			Handler: forward(a.Client, commands.GetTrail, readRunPage),
		},
		{
			Pattern: "GET /v1/payloads/{call_id}",
			Name:    "getPayload",
			Summary: "Get the stored copy of a call's arguments. " +
				"Needs admin:audit or admin:payloads, depending on the tool's logging setting. The read is recorded.",
			ResponseMemory: router.MaxResponseMemory,
			Handler:        forward(a.Client, commands.GetPayload, readPathID("call_id")),
		},
		{
			Pattern: "POST /v1/erasures",
			Name:    "erase",
			Summary: "Destroy the payloads of a run, a user or a tenant, and end the user's or tenant's connections. Needs admin:payloads.",
			Body:    api.Erasure{},
			Handler: router.JSON(a.erase),
		},
	}
}

// readRunPage reads a page of something in one run. Some routes have the run in their path, and others in their query.
func readRunPage(x *router.Exchange) (commands.RunPage, error) {
	page, err := readPage(x)
	runID := cmp.Or(x.PathValue("run_id"), x.Query.Get("run_id"))
	return commands.RunPage{Page: page, RunID: runID}, cmp.Or(err, ident.Check("run_id", runID))
}

func readRunFilter(x *router.Exchange) (commands.RunFilter, error) {
	page, pageErr := readPage(x)
	active, err := parseFlag(x.Query, "active")
	return commands.RunFilter{Page: page, Active: active}, cmp.Or(pageErr, err)
}
