package httpapi

import (
	"fmt"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/gateway/internal/edge"
	"github.com/remit-gateway/remit/services/gateway/internal/router"
)

// maxAccessInFlight keeps questions about access, which take far more work than a decision, from crowding out the
// registry's other commands.
//
//remit:limit Requests | count | Questions about access that one gateway works on at once
const maxAccessInFlight = 16

func (a *API) accessRoutes() []router.Route {
	return []router.Route{{
		Pattern: "GET /v1/access",
		Name:    "getAccess",
		Summary: "List who could call a tool, or what could be done in a user's name. Give either tool or user. " +
			"Needs admin:audit, and a key that is not an agent's.",
		Query:       paged("tool", "user"),
		MaxInFlight: maxAccessInFlight,
		Handler:     router.JSON(a.getAccess),
	}}
}

func (a *API) getAccess(x *router.Exchange) (api.Access, error) {
	page, err := readPage(x)
	if err != nil {
		return api.Access{}, err
	}
	asked := commands.AccessQuestion{Page: page, Tool: x.Query.Get("tool"), User: x.Query.Get("user")}
	answer, err := edge.Send(x.Context(), a.Client, x.KeyID, commands.Access, asked)
	if err == nil && answer.Person != nil {
		a.addStanding(x, asked, answer.Person)
	}
	return answer, err
}

// addStanding adds a user's standing approvals. If the approval service does not answer, the rest is still worth having.
func (a *API) addStanding(x *router.Exchange, asked commands.AccessQuestion, person *api.PersonAccess) {
	page := commands.Page{Limit: api.DefaultPageSize, Tenant: asked.Tenant}
	filter := commands.StandingFilter{Page: page, Status: api.StandingActive, User: asked.User}
	standing, err := edge.Send(x.Context(), a.Client, x.KeyID, commands.ListStanding, filter)
	person.Standing = standing.Items
	switch {
	case err != nil:
		person.Unknown = append(person.Unknown, "The approval service did not answer, so the standing approvals are not known.")
	case standing.NextCursor != nil:
		person.Unknown = append(person.Unknown,
			fmt.Sprintf("Only the first %d standing approvals are listed; remit approvals standing has all.", page.Limit))
	}
}
