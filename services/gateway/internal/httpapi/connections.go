package httpapi

import (
	"cmp"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

func (a *API) connectionRoutes() []router.Route {
	return []router.Route{
		{
			Pattern: "GET /v1/connections",
			Name:    "listConnections",
			Summary: "List people's connections to MCP servers: all with admin:keys or admin:audit, and otherwise those of the key's user.",
			Query:   paged("user"),
			Handler: router.JSON(a.listConnections),
		},
		{
			Pattern: "DELETE /v1/connections/{id}",
			Name:    "disconnect",
			Summary: "End a connection, and destroy its tokens. Needs admin:keys, or a key of the connection's user.",
			Handler: router.JSON(a.disconnect),
		},
	}
}

func (a *API) listConnections(x *router.Exchange) (api.List[api.Connection], error) {
	page, err := readPage(x)
	user := x.Query.Get("user")
	if err := cmp.Or(err, ident.Check("user", user)); err != nil {
		return api.List[api.Connection]{}, err
	}
	return a.Connections.List(x.Context(), x.KeyID, user, page)
}

func (a *API) disconnect(x *router.Exchange) (api.Disconnected, error) {
	id, err := readPathID("id")(x)
	if err != nil {
		return api.Disconnected{}, err
	}
	return a.Connections.Disconnect(x.Context(), x.KeyID, id)
}

// erase destroys payloads, and ends the connections whose tokens are among them.
func (a *API) erase(x *router.Exchange) (erased api.Erased, err error) {
	erasure, err := router.ReadJSON[api.Erasure](x)
	if err != nil {
		return erased, err
	}
	err = a.Connections.Erase(x.Context(), x.KeyID, x.Tenant, erasure, func() (err error) {
		erased, err = edge.Send(x.Context(), a.Client, x.KeyID, commands.Erase, erasure)
		return err
	})
	return erased, err
}
