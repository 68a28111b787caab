package events

import (
	"cmp"

	"github.com/remit-gateway/remit/api"
)

// Identity records whom an identity provider had verified for the key that acted. It repeats part of the key's
// key.created, so that a record can be read alone. It is zero for a key that an operator created. A sub-agent has that
// of its top key.
type Identity struct {
	// Person is set if the user is verified.
	Person api.Subject `json:"person,omitzero"`
	// Workload is set if the agent and the service account that the key states are verified.
	Workload api.Subject `json:"workload,omitzero"`
	// PersonRole and PersonTeam are the person's role and team, if a workload acts for them.
	PersonRole string `json:"person_role,omitempty"`
	PersonTeam string `json:"person_team,omitempty"`
}

// Relayed marks the names of a call that the caller supplied, and that count because its key has the scope assert:user.
type Relayed struct {
	User      bool `json:"user,omitzero"`
	Customer  bool `json:"customer,omitzero"`
	Workspace bool `json:"workspace,omitzero"`
	Agent     bool `json:"agent,omitzero"`
}

// Provenance says how each of the call's names is known.
func (c *Call) Provenance() api.Provenance {
	return api.Provenance{
		User:           sourceOf(c.User, c.Asserted.User, c.Relayed.User, c.Identity.Person),
		Agent:          sourceOf(c.Agent, c.Asserted.Agent, c.Relayed.Agent, c.Identity.Workload),
		ServiceAccount: sourceOf(c.ServiceAccount, false, false, c.Identity.Workload),
		Customer:       sourceOf(c.Customer, c.Asserted.Customer, c.Relayed.Customer, api.Subject{}),
		Workspace:      sourceOf(c.Workspace, c.Asserted.Workspace, c.Relayed.Workspace, api.Subject{}),
	}
}

// Caller returns the call's names with their provenance.
func (c *Call) Caller() api.Caller {
	return api.Caller{
		User: c.User, Agent: c.Agent, ServiceAccount: c.ServiceAccount, Customer: c.Customer, Workspace: c.Workspace,
		Provenance: c.Provenance(),
	}
}

// Source says how the actor's user is known. Only an approver in Slack has a user and no key.
func (a Actor) Source() api.Source {
	if a.User != "" && a.KeyID == "" {
		return api.Source{How: api.BasisSlack}
	}
	return sourceOf(a.User, false, false, a.Identity.Person)
}

// Label returns the actor's user and how that name is known or, if the key has no user, the key's id.
func (a Actor) Label() string { return cmp.Or(a.Source().Label(a.User), a.KeyID) }

// sourceOf says how one name is known. A name that the caller supplied is never verified, whoever the caller is.
func sourceOf(name string, asserted, relayed bool, subject api.Subject) api.Source {
	switch {
	case name == "":
		return api.Source{}
	case asserted:
		return api.Source{How: api.BasisAsserted}
	case relayed:
		return api.Source{How: api.BasisRelayed}
	case subject != api.Subject{}:
		return api.VerifiedAs(subject)
	default:
		return api.Source{How: api.BasisStated}
	}
}
