package connections

import (
	"net/url"
	"strings"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/identity"
)

// link says who may connect to a server. It is no secret and grants nothing: whoever follows it must sign in, and be
// that person. That keeps it short enough for a model to repeat, and lets it stand in the log.
type link struct {
	ServerID string `json:"server_id"`
	// For is the id of a key that states its user, or the digestOf a verified person.
	For string `json:"for"`
}

const personPrefix = "person_"

// errOtherPerson does not say whom the link is for, since anyone may have got hold of it.
var errOtherPerson = api.CodeForbidden.Problemf(
	"this link is for someone else, or for a key that has ended, so nothing was connected; use a link that your own agent gave you")

func linkFor(holder api.ConnectionHolder) link {
	if holder.KeyID != "" {
		return link{ServerID: holder.ServerID, For: holder.KeyID}
	}
	return link{ServerID: holder.ServerID, For: digestOf(holder)}
}

func digestOf(holder api.ConnectionHolder) string {
	return ident.Derive(personPrefix, holder.Tenant, holder.User, holder.Person.Issuer, holder.Person.ID)
}

func pathOf(serverID string) string { return "/connect/" + url.PathEscape(serverID) }

// URL returns the link at which a holder connects, or "" if people cannot sign in.
func (m *Manager) URL(holder api.ConnectionHolder) string {
	if m.SignIn == nil {
		return ""
	}
	return m.SignIn.URL(pathOf(holder.ServerID)) + "?for=" + url.QueryEscape(linkFor(holder).For)
}

// holder returns whose connection a person who has signed in may make by following the link. A verified person must
// have the link's issuer and subject. For a key that only states its user, the person's verified name must be that one.
func (l link) holder(registry *catalog.Catalog, person identity.Claims, now time.Time) (api.ConnectionHolder, error) {
	if strings.HasPrefix(l.For, personPrefix) {
		entitled, err := identity.Entitle(registry.Policy, person, nil)
		if err != nil {
			return api.ConnectionHolder{}, err
		}
		holder := api.ConnectionHolder{ServerID: l.ServerID, Tenant: entitled.Grant.Tenant, User: entitled.Grant.User, Person: entitled.Identity.Person}
		if holder.User == "" || digestOf(holder) != l.For {
			return api.ConnectionHolder{}, errOtherPerson
		}
		return holder, nil
	}

	key, err := registry.ActiveKey(l.For, now)
	if err != nil {
		return api.ConnectionHolder{}, errOtherPerson
	}
	holder, hasUser := key.ConnectionHolder(l.ServerID)
	if !hasUser || holder.KeyID != l.For || !person.IsNamed(registry.Policy, holder.User) {
		return api.ConnectionHolder{}, errOtherPerson
	}
	return holder, nil
}
