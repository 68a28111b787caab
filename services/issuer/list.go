package issuer

import (
	"cmp"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

func (t *token) describe() api.Payment { return t.Describe(t.TokenIssued) }

// listedToken is a token's description without its memo, which is in the payload store.
type listedToken struct {
	api.Payment
	memoRef string
}

func (t *token) listing() listedToken { return listedToken{t.describe(), t.MemoRef} }

// listTokens returns one page of the tokens that a key oversees, oldest first.
func (s *state) listTokens(keyID string, filter commands.TaskPage, now time.Time) (api.List[listedToken], error) {
	tenant, keyErr := s.AuthorizeSpendingList(keyID, filter.Tenant, now)
	after, cursorErr := commands.After[uint64](filter.Page)
	statusErr := filter.CheckStatus(
		string(api.PaymentIssued), string(api.PaymentUsed), string(api.PaymentSettled),
		string(api.PaymentRevoked), string(api.PaymentExpired))
	if err := cmp.Or(keyErr, cursorErr, statusErr); err != nil {
		return api.List[listedToken]{}, err
	}
	sequence := func(t *token) uint64 { return t.Sequence }
	wanted := func(t *token) bool {
		return policy.IsUnsetOr(tenant, t.Tenant) && policy.IsUnsetOr(filter.TaskID, t.TaskID) &&
			s.tokens[t.Nonce] != nil && policy.IsUnsetOr(filter.Status, string(t.describe().Status))
	}
	return commands.PageOf(filter.Page, s.listed, after, sequence, wanted, (*token).listing), nil
}
