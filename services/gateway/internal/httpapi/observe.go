package httpapi

import (
	"cmp"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

func (a *API) observeRoutes() []router.Route {
	return []router.Route{
		{
			Pattern: "POST /v1/observe",
			Name:    "observe",
			Summary: "Start observing a tenant or a role, or change when that ends. Needs admin:policy and a key with no tenant.",
			Body:    api.ObserveRequest{},
			Handler: forward(a.Client, commands.Observe, router.ReadJSON[api.ObserveRequest]),
		},
		{
			Pattern: "GET /v1/observe",
			Name:    "listObserving",
			Summary: "List the entries under observe that are in effect. Needs any admin or approval scope.",
			Query:   []string{"tenant"},
			Handler: router.JSON(a.listObserving),
		},
		{
			Pattern: "DELETE /v1/observe",
			Name:    "endObserving",
			Summary: "End all of a tenant's entries under observe, or one role's. Needs admin:policy and a key with no tenant.",
			Query:   []string{"tenant", "role"},
			Handler: forward(a.Client, commands.EndObserving, readObserveTarget),
		},
	}
}

func readObserveTarget(x *router.Exchange) (commands.ObserveTarget, error) {
	target := commands.ObserveTarget{Tenant: x.Query.Get("tenant"), Role: x.Query.Get("role")}
	return target, cmp.Or(ident.Check("tenant", target.Tenant), ident.Check("role", target.Role))
}

// listObserving answers from the gateway's own copy of the registry, because every page of the console asks.
func (a *API) listObserving(x *router.Exchange) (api.List[api.Observe], error) {
	return runner.Read(x.Context(), a.Registry.Runner, func(registry *catalog.Catalog, now time.Time) (list api.List[api.Observe], _ error) {
		key, err := registry.ActiveKey(x.KeyID, now)
		if err != nil {
			return list, err
		}
		if !key.Root && !slices.ContainsFunc(registry.Scopes(key), scope.IsOperator) {
			return list, api.CodeForbidden.Problemf("this needs an operator's key, with a scope such as %s", scope.AdminAudit)
		}
		tenant, err := catalog.VisibleTenant(key.Tenant, x.Query.Get("tenant"))
		if err != nil {
			return list, err
		}
		if key.Tenant == "" && tenant != "" && !registry.Policy.Tenants[tenant] {
			return list, catalog.ErrNoSuchTenant // A misspelt tenant must not look enforced.
		}
		list.Items = registry.Policy.Observing(tenant, now)
		return list, nil
	})
}
