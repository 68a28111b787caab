package api

// Subject is a person or a workload as an identity provider knows it. A name or an email address can change, or pass to
// someone else. An issuer and a subject cannot.
type Subject struct {
	// Issuer is the iss claim of the provider's tokens.
	Issuer string `json:"issuer"`
	// ID is their sub claim.
	ID string `json:"subject"`
}

// Identity says whom an identity provider has vouched for. It is zero for a key that an operator created.
type Identity struct {
	// Person is set if the key's user is verified.
	Person Subject `json:"person,omitzero"`
	// Workload is set if the key's agent or service account is verified.
	Workload Subject `json:"workload,omitzero"`
	// Groups lists those of the person's groups that the policy names.
	Groups []string `json:"groups,omitempty"`
	// PersonRole and PersonScopes are what the person may do, if a workload acts for them. The key's role and scopes are
	// then the workload's, and it can do only what both allow.
	PersonRole   string   `json:"person_role,omitempty"`
	PersonScopes []string `json:"person_scopes,omitempty"`
	// PersonTeam is that person's team. The key's is the workload's.
	PersonTeam string `json:"person_team,omitempty"`
}

// IsZero reports whether no provider has vouched for anyone.
func (i Identity) IsZero() bool { return i.Person == Subject{} && i.Workload == Subject{} }

// ActsForPerson reports whether a workload acts for a person.
func (i Identity) ActsForPerson() bool { return i.Person != Subject{} && i.Workload != Subject{} }

// Audience says which of Remit's routes accept a secret.
type Audience string

// The audiences of a secret.
const (
	// AudienceAPI is every route.
	AudienceAPI Audience = ""
	// AudienceMCP is only the MCP endpoint.
	AudienceMCP Audience = "mcp"
)
