package reconciliation

import (
	"cmp"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// listExceptions returns copies of one page of the exceptions that a key oversees, oldest first. It also returns the
// tenant that the list is limited to, or "".
func (s *state) listExceptions(keyID string, filter commands.TaskPage, now time.Time) (api.List[exception], string, error) {
	tenant, keyErr := s.AuthorizeSpendingList(keyID, filter.Tenant, now)
	after, cursorErr := commands.After[uint64](filter.Page)
	statusErr := filter.CheckStatus(string(api.ExceptionOpen), string(api.ExceptionResolved))
	if err := cmp.Or(keyErr, cursorErr, statusErr); err != nil {
		return api.List[exception]{}, "", err
	}
	sequence := func(e *exception) uint64 { return e.sequence }
	wanted := func(e *exception) bool {
		return policy.IsUnsetOr(tenant, e.Tenant) && policy.IsUnsetOr(filter.TaskID, e.TaskID) &&
			policy.IsUnsetOr(filter.Status, string(e.status())) && s.exceptions.isKept(e)
	}
	return commands.PageOf(filter.Page, s.exceptions.listed, after, sequence, wanted, func(e *exception) exception { return *e }), tenant, nil
}
