package httpapi

import (
	"cmp"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

func (a *API) closingRoutes() []router.Route {
	const readers = " Needs admin:reconcile or admin:audit."
	return []router.Route{
		{
			Pattern: "GET /v1/closings",
			Name:    "listClosings",
			Summary: "List the closed months, in the order in which they were closed." + readers,
			Query:   paged(),
			Handler: forward(a.Client, commands.ListClosings, readPage),
		},
		{
			Pattern: "GET /v1/closings/{month}/preview",
			Name:    "previewClosing",
			Summary: "Show the totals, the open items and the journal that closing a month would lock." + readers,
			Query:   []string{"tenant"},
			Handler: forward(a.Client, commands.PreviewClosing, readMonth),
		},
		{
			Pattern: "POST /v1/closings/{month}",
			Name:    "closeMonth",
			Summary: "Close a month for good, and get its signed statement. A repeat gets the same statement. Needs admin:reconcile.",
			Query:   []string{"tenant"},
			Body:    api.CloseRequest{},
			Handler: forward(a.Client, commands.Close, readCloseRequest),
		},
		{
			Pattern: "GET /v1/closings/{month}",
			Name:    "getStatement",
			Summary: "Get a closed month's signed statement." + readers,
			Query:   []string{"tenant"},
			Handler: forward(a.Client, commands.GetStatement, readMonth),
		},
		{
			Pattern: "GET /v1/closings/{month}/journal",
			Name:    "getJournal",
			Summary: "Get a closed month's journal, as CSV." + readers,
			Query:   []string{"tenant"},
			Handler: router.Handler{Media: "text/csv", Serve: a.getJournal},
		},
	}
}

func readMonth(x *router.Exchange) (commands.MonthName, error) {
	month, err := pathID(x, "month")
	name := commands.MonthName{Month: month, Tenant: x.Query.Get("tenant")}
	return name, cmp.Or(err, ident.Check("tenant", name.Tenant))
}

func readCloseRequest(x *router.Exchange) (commands.CloseMonth, error) {
	month, monthErr := pathID(x, "month")
	request, bodyErr := router.ReadJSON[api.CloseRequest](x)
	tenant, tenantErr := parseTenant(x.Query, request.Tenant)
	request.Tenant = tenant
	return commands.CloseMonth{CloseRequest: request, Month: month}, cmp.Or(monthErr, bodyErr, tenantErr)
}

func (a *API) getJournal(x *router.Exchange) error {
	name, err := readMonth(x)
	if err != nil {
		return err
	}
	journal, err := edge.Send(x.Context(), a.Client, x.KeyID, commands.GetJournal, name)
	if err != nil {
		return err
	}
	x.Respond(x.Route.Media, journal)
	return nil
}
