package catalog

import "github.com/remit-gateway/remit/internal/domain/scope"

// ExplainsOthers reports whether a key may have any call explained in full, within the tenants that it sees. An agent's
// key never may, whatever its scopes, because explanations are not recorded and would let it probe the rules unseen.
func (c *Catalog) ExplainsOthers(key *Key) bool {
	return key.Agent == "" && (c.Allows(key, scope.AdminAudit) || c.Allows(key, scope.AdminPolicy))
}
