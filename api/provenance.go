package api

import (
	"slices"
	"strings"
)

// Basis says how Remit knows a name.
type Basis string

// The ways in which a name can be known. Rules that grant something trust every one but BasisAsserted.
const (
	// BasisVerified means that an identity provider's token proved who has the name.
	BasisVerified Basis = "verified"
	// BasisStated means that an operator put the name on the key, or in the identity rule that gave the key.
	BasisStated Basis = "stated"
	// BasisRelayed means that the call gave the name, and that its key has the scope assert:user. Remit takes that
	// backend's word, and has seen no proof.
	BasisRelayed Basis = "relayed"
	// BasisAsserted means that the call gave the name, and that nothing supports it.
	BasisAsserted Basis = "asserted"
	// BasisSlack means that an approver acted from the Slack account that the policy lists for the name.
	BasisSlack Basis = "slack"
)

// Source says how one name is known. It is zero if there is no such name.
type Source struct {
	How Basis `json:"how"`
	// Issuer and Subject are the iss and sub claims of the token that verified the name.
	Issuer  string `json:"issuer,omitempty"`
	Subject string `json:"subject,omitempty"`
}

// VerifiedAs returns the source of a name that a subject's token proved.
func VerifiedAs(subject Subject) Source {
	return Source{How: BasisVerified, Issuer: subject.Issuer, Subject: subject.ID}
}

// String returns the source in a few words, such as "stated by the key". It returns "" for the zero Source.
func (s Source) String() string {
	switch s.How {
	case BasisVerified:
		return "verified by " + s.Issuer
	case BasisStated:
		return "stated by the key"
	case BasisRelayed:
		return "relayed by a backend"
	case BasisAsserted:
		return "asserted by the agent"
	case BasisSlack:
		return "known by their Slack account"
	default:
		return string(s.How)
	}
}

// Label returns a name followed by how it is known, as in "ana (stated by the key)". Without a name it returns "".
func (s Source) Label(name string) string {
	if name == "" || s.How == "" {
		return name
	}
	return name + " (" + s.String() + ")"
}

// Provenance says how each name of a call is known. The tenant, the role and the team always come from the key.
type Provenance struct {
	User Source `json:"user,omitzero"`
	// Agent is about the agent's id. Its version is the agent's own word, unless the key states id@version.
	Agent          Source `json:"agent,omitzero"`
	ServiceAccount Source `json:"service_account,omitzero"`
	Customer       Source `json:"customer,omitzero"`
	Workspace      Source `json:"workspace,omitzero"`
}

// WithoutSubjects returns p with no Subject, for a reader who may learn how names are known, but not whose they are.
func (p Provenance) WithoutSubjects() Provenance {
	p.User.Subject, p.Agent.Subject, p.ServiceAccount.Subject = "", "", ""
	return p
}

// Caller has the names with which a call is made, and says how each is known.
type Caller struct {
	User           string     `json:"user,omitempty"`
	Agent          string     `json:"agent,omitempty"`
	ServiceAccount string     `json:"service_account,omitempty"`
	Customer       string     `json:"customer,omitempty"`
	Workspace      string     `json:"workspace,omitempty"`
	Provenance     Provenance `json:"provenance,omitzero"`
}

// Labels returns one phrase for each name that is set, such as "user ana (stated by the key)".
func (c Caller) Labels() (labels []string) {
	add := func(kind, name string, source Source) {
		if name != "" {
			labels = append(labels, kind+" "+source.Label(name))
		}
	}
	add("user", c.User, c.Provenance.User)
	add("agent", c.Agent, c.Provenance.Agent)
	add("service account", c.ServiceAccount, c.Provenance.ServiceAccount)
	add("customer", c.Customer, c.Provenance.Customer)
	add("workspace", c.Workspace, c.Provenance.Workspace)
	return labels
}

// String joins the Labels with commas.
func (c Caller) String() string { return strings.Join(c.Labels(), ", ") }

// labelAll returns each name with the Label of the source at the same index, if there is one.
func labelAll(names []string, sources []Source) []string {
	labels := slices.Clone(names)
	for i := range min(len(names), len(sources)) {
		labels[i] = sources[i].Label(names[i])
	}
	return labels
}
