package mcpproxy

import "github.com/remit-gateway/remit/internal/domain/policy"

// credentialsOf returns the current value of each variable that a server's entry reads for a tenant.
func (p *upstreamPool) credentialsOf(entry *policy.MCPServer, tenant string) map[string]string {
	values := map[string]string{}
	for _, variable := range entry.SecretVariablesFor(tenant) {
		values[variable] = p.getenv(variable)
	}
	return values
}

// hasOldCredentials reports whether a credential's file has changed since the upstream was made. Its session or process
// keeps what it was given, so it has to be replaced.
func (p *upstreamPool) hasOldCredentials(u *upstream) bool {
	for variable, value := range u.credentials {
		if p.getenv(variable) != value {
			return true
		}
	}
	return false
}
