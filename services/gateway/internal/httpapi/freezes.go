package httpapi

import (
	"net/http"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

func (a *API) freezeRoutes() []router.Route {
	return []router.Route{
		{
			Pattern: "POST /v1/freezes",
			Name:    "freeze",
			Summary: "Create a freeze, which denies all matching calls. Needs admin:freeze.",
			Query:   []string{"tenant"},
			Body:    api.FreezeRequest{},
			Status:  http.StatusCreated,
			Handler: forward(a.Client, commands.Freeze, readFreeze),
		},
		{
			Pattern: "GET /v1/freezes",
			Name:    "listFreezes",
			Summary: "List the freezes in force. Needs admin:freeze.",
			Query:   paged(),
			Handler: forward(a.Client, commands.ListFreezes, readPage),
		},
		{
			Pattern: "DELETE /v1/freezes/{id}",
			Name:    "unfreeze",
			Summary: "Lift a freeze. Needs admin:freeze.",
			Handler: forward(a.Client, commands.Unfreeze, readPathID("id")),
		},
	}
}

func readFreeze(x *router.Exchange) (api.FreezeRequest, error) {
	request, err := router.ReadJSON[api.FreezeRequest](x)
	if err != nil {
		return request, err
	}
	request.Tenant, err = parseTenant(x.Query, request.Tenant)
	return request, err
}
