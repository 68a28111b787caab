package registry

import (
	"cmp"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// listKeys returns one page of keys, oldest first, whatever their status.
func (s *state) listKeys(keyID string, page commands.Page, now time.Time) (api.List[api.Key], error) {
	operator, err := s.Authorize(keyID, manageKeys, now)
	if err != nil {
		return api.List[api.Key]{}, err
	}
	tenant, tenantErr := page.TenantFor(operator.Tenant)
	after, cursorErr := commands.After[string](page)
	var keys []api.Key
	for _, key := range s.KeysAfter(after) {
		if len(keys) > page.Limit {
			break
		}
		if policy.IsUnsetOr(tenant, key.Tenant) {
			keys = append(keys, key.Describe(now))
		}
	}
	return commands.NewList(page, keys, func(i int) string { return keys[i].KeyID }), cmp.Or(tenantErr, cursorErr)
}
