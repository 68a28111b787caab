package policy

import "strings"

// SecretPrefix starts the name of every credential's environment variable.
const SecretPrefix = "REMIT_SECRET_"

// NamesSecretFile reports whether a variable holds the path of a credential's file, as REMIT_SECRET_CRM_FILE does, and so
// never a credential itself. REMIT_SECRET_CRM__FILE does not: it is the variable of a tenant named file.
func NamesSecretFile(variable string) bool {
	credential, hasSuffix := strings.CutSuffix(variable, "_FILE")
	return hasSuffix && strings.HasPrefix(credential, SecretPrefix) && !strings.HasSuffix(credential, "_")
}

// SecretVariableFor returns the environment variable that holds the model's credential for a tenant, or "" if it has
// none.
func (m *Model) SecretVariableFor(tenant string) string {
	return secretVariableFor(m.Credential, m.CredentialPerTenant, tenant)
}

// SecretVariableFor returns the environment variable that holds the tool's credential for a tenant, or "" if it has
// none.
func (t *Tool) SecretVariableFor(tenant string) string {
	return secretVariableFor(t.Credential, t.CredentialPerTenant, tenant)
}

// SecretVariableFor returns the environment variable that holds the server's credential for a tenant, or "" if it has
// none.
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

// SecretVariable returns the environment variable that holds a credential for a tenant, such as REMIT_SECRET_CRM__ACME.
// With the tenant "" it returns the variable that all tenants share, such as REMIT_SECRET_CRM.
func SecretVariable(credential, tenant string) string {
	if tenant != "" {
		credential += "__" + tenant
	}
	return SecretPrefix + strings.ToUpper(strings.ReplaceAll(credential, "-", "_"))
}
