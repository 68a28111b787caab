package bank

import (
	"cmp"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

// list returns one page of the transfers that a key oversees, in the order in which their tokens were issued.
func list(view rail.View, keyID string, filter commands.TaskPage, now time.Time) (api.List[api.Transfer], error) {
	tenant, keyErr := view.Registry().AuthorizeSpendingList(keyID, filter.Tenant, now)
	after, cursorErr := commands.After[uint64](filter.Page)
	statusErr := filter.CheckStatus(string(api.TransferPending), string(api.TransferHeld), string(api.TransferExported),
		string(api.TransferCancelled), string(api.TransferRejected), string(api.TransferPaid), string(api.TransferReturned))
	if err := cmp.Or(keyErr, cursorErr, statusErr); err != nil {
		return api.List[api.Transfer]{}, err
	}
	r := stateOf(view)
	sequence := func(t *transfer) uint64 { return t.sequence }
	wanted := func(t *transfer) bool {
		return policy.IsUnsetOr(tenant, t.Tenant) && policy.IsUnsetOr(filter.TaskID, t.TaskID) &&
			!r.isForgotten(t) &&
			(policy.IsUnsetOr(filter.Status, string(statusOf(view, t))) || filter.Status == string(outcomeOf(view, t)))
	}
	show := func(t *transfer) api.Transfer { return describe(view, t) }
	return commands.PageOf(filter.Page, r.listed, after, sequence, wanted, show), nil
}

func (r *Rail) PendingTransfers(view rail.View, keyIDs map[string]bool) []api.Transfer {
	var pending []api.Transfer
	for _, t := range r.listed {
		if t.isPending() && keyIDs[t.KeyID] && !r.isForgotten(t) {
			pending = append(pending, describe(view, t))
		}
	}
	return pending
}

func describe(view rail.View, t *transfer) api.Transfer {
	return api.Transfer{
		Nonce:       t.Nonce,
		Status:      statusOf(view, t),
		Outcome:     outcomeOf(view, t),
		Tenant:      t.Tenant,
		TaskID:      t.TaskID,
		MerchantID:  t.MerchantID,
		IBAN:        t.Payee.ID,
		AmountMinor: t.AmountMinor,
		Currency:    t.Currency,
		CreatedAt:   t.createdAt,
		FileID:      t.fileID,
		ReasonCode:  t.reasonCode,
	}
}

// outcomeOf returns what the bank's statements show of an exported transfer, or "" if they show nothing yet.
func outcomeOf(view rail.View, t *transfer) api.TransferOutcome {
	token := view.Token(t.Nonce)
	switch {
	case token == nil || t.fileID == "" || t.voided:
		return ""
	case token.Returns > 0:
		return api.TransferReturned
	case token.Charges > 0:
		return api.TransferPaid
	default:
		return ""
	}
}

func statusOf(view rail.View, t *transfer) api.TransferStatus {
	switch {
	case t.isRejected():
		return api.TransferRejected
	case t.voided:
		return api.TransferCancelled
	case t.fileID != "":
		return api.TransferExported
	case isHeldBack(view, t):
		return api.TransferHeld
	default:
		return api.TransferPending
	}
}
