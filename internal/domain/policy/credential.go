package policy

import "strings"

// SecretVariableFor is the environment variable that holds the model's credential for a tenant, or "" if it needs none.
func (m *Model) SecretVariableFor(tenant string) string {
	return secretVariableFor(m.Credential, m.CredentialPerTenant, tenant)
}

// SecretVariableFor is as for a Model.
func (t *Tool) SecretVariableFor(tenant string) string {
	return secretVariableFor(t.Credential, t.CredentialPerTenant, tenant)
}

// SecretVariableFor is as for a Model.
func (s *MCPServer) SecretVariableFor(tenant string) string {
	return secretVariableFor(s.Credential, s.CredentialPerTenant, tenant)
}

func secretVariableFor(credential string, perTenant bool, tenant string) string {
	switch {
	case credential == "":
		return ""
	case perTenant:
		return SecretVariable(credential, tenant)
	default:
		return SecretVariable(credential, "")
	}
}

// SecretVariable is the environment variable that holds a credential: for one tenant or, given "", for all.
func SecretVariable(credential, tenant string) string {
	if tenant != "" {
		credential += "__" + tenant
	}
	return "REMIT_SECRET_" + strings.ToUpper(strings.ReplaceAll(credential, "-", "_"))
}
