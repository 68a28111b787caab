package policy

import "strings"

// SecretVariableFor is the environment variable that holds the model's credential for a tenant, or "" if it needs none.
func (m *Model) SecretVariableFor(tenant string) string {
	switch {
	case m.Credential == "":
		return ""
	case m.CredentialPerTenant:
		return SecretVariable(m.Credential, tenant)
	default:
		return SecretVariable(m.Credential, "")
	}
}

// SecretVariable is the environment variable that holds a credential: for one tenant or, given "", for all.
func SecretVariable(credential, tenant string) string {
	if tenant != "" {
		credential += "__" + tenant
	}
	return "REMIT_SECRET_" + strings.ToUpper(strings.ReplaceAll(credential, "-", "_"))
}
