package registry

import (
	"cmp"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// listKeys returns one page of the keys that have not been forgotten, oldest first, whatever their status.
func (s *state) listKeys(keyID string, filter commands.KeyFilter, now time.Time) (api.List[api.Key], error) {
	operator, err := s.Authorize(keyID, manageKeys, now)
	if err != nil {
		return api.List[api.Key]{}, err
	}
	tenant, tenantErr := filter.TenantFor(operator.Tenant)
	after, cursorErr := commands.After[uint64](filter.Page)
	if err := cmp.Or(tenantErr, cursorErr); err != nil {
		return api.List[api.Key]{}, err
	}
	user := api.CanonicalUser(filter.User)
	isWanted := func(key *catalog.Key) bool {
		return policy.IsUnsetOr(tenant, key.Tenant) && (user == "" || user == api.CanonicalUser(key.User))
	}
	return commands.PageOf(filter.Page, s.KeysSince(after), after, func(key *catalog.Key) uint64 { return key.Version }, isWanted,
		func(key *catalog.Key) api.Key { return key.Describe(now) }), nil
}
