package httpapi

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

func (a *API) analyticsRoutes() []router.Route {
	return []router.Route{
		{
			Pattern: "GET /v1/reports/{name}",
			Name:    "getReport",
			Summary: "Run a built-in report. The default period is the last 30 days. Needs admin:audit.",
			Query:   []string{"since", "until", "tenant", "limit"},
			MaxRows: api.MaxReportRows,
			Handler: forward(a.Client, commands.GetReport, readReport),
		},
		{
			Pattern: "POST /v1/query",
			Name:    "query",
			Summary: "Run read-only SQL in ClickHouse. Needs admin:audit and a key with no tenant.",
			Body:    api.Query{},
			Handler: router.Handler{Media: "application/octet-stream", Serve: a.query},
		},
		{
			Pattern: "GET /v1/projection",
			Name:    "getProjection",
			Summary: "Get the log position that ClickHouse has reached. Needs admin:audit and a key with no tenant.",
			Handler: forward(a.Client, commands.GetProjection, readNothing),
		},
		{
			Pattern: "POST /v1/projection/rebuild",
			Name:    "rebuildProjection",
			Summary: "Empty ClickHouse and rebuild it from the log. Needs admin:audit and a key with no tenant.",
			Status:  http.StatusAccepted,
			Handler: forward(a.Client, commands.Rebuild, readNothing),
		},
	}
}

func readReport(x *router.Exchange) (commands.ReportRequest, error) {
	limit, limitErr := parseLimit(cmp.Or(x.Query.Get("limit"), strconv.Itoa(api.MaxPageSize)), api.MaxReportRows)
	span, spanErr := parseSpan(x.Query, time.Now)
	request := commands.ReportRequest{Name: x.PathValue("name"), Span: span}
	request.Tenant = x.Query.Get("tenant")
	request.Limit = limit
	return request, cmp.Or(limitErr, spanErr, ident.Check("name", request.Name), ident.Check("tenant", request.Tenant))
}

// query responds with ClickHouse's own output, in whichever format the query has asked for.
func (a *API) query(x *router.Exchange) error {
	query, err := router.ReadJSON[api.Query](x)
	if err != nil {
		return err
	}
	output, err := edge.Send(x.Context(), a.Client, x.KeyID, commands.Query, query)
	if err != nil {
		return err
	}
	x.Respond(x.Route.Media, output)
	return nil
}
