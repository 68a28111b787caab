package card

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/stripe/stripe-go/v85"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

// disputeLifetime is how long after its creation a dispute is watched for money. Card networks decide within months.
const disputeLifetime = 365 * 24 * time.Hour

// fetchDispute records the money of a dispute that an event names. The event itself does not name the card.
func (h *Handler) fetchDispute(ctx context.Context, named *stripe.IssuingDispute) error {
	client, _, err := h.connect(ctx)
	if err != nil {
		return err
	}
	details := &stripe.IssuingDisputeRetrieveParams{Expand: stripe.StringSlice([]string{"transaction", "balance_transactions"})}
	dispute, err := client.V1IssuingDisputes.Retrieve(ctx, named.ID, details)
	if err != nil {
		return err
	}
	if !canBeRecorded(dispute) {
		return errBadObject
	}
	return h.recordDispute(ctx, dispute, time.Time{})
}

// pollDisputes records the money that disputes have moved since some time.
func (h *Handler) pollDisputes(ctx context.Context, client *stripe.Client, since time.Time) error {
	disputes := client.V1IssuingDisputes.List(ctx, &stripe.IssuingDisputeListParams{
		ListParams:   stripe.ListParams{Limit: new(int64(pageSize))},
		CreatedRange: &stripe.RangeQueryParams{GreaterThanOrEqual: since.Add(-disputeLifetime).Unix()},
		Expand:       stripe.StringSlice([]string{"data.transaction", "data.balance_transactions"}),
	})
	return forEachListed(ctx, disputes, func(ctx context.Context, dispute *stripe.IssuingDispute) error {
		return h.recordDispute(ctx, dispute, since)
	})
}

// recordDispute reports a dispute's balance transactions from some time on, oldest first.
func (h *Handler) recordDispute(ctx context.Context, dispute *stripe.IssuingDispute, since time.Time) error {
	funds := slices.DeleteFunc(dispute.BalanceTransactions, func(each *stripe.BalanceTransaction) bool { return each.Created < since.Unix() })
	if len(funds) == 0 {
		return nil
	}
	if dispute.Transaction == nil {
		return errBadObject
	}
	// Within one second, a credit comes before the debit that takes it back.
	slices.SortFunc(funds, func(a, b *stripe.BalanceTransaction) int {
		return cmp.Or(cmp.Compare(a.Created, b.Created), cmp.Compare(b.Amount, a.Amount))
	})
	return h.host.DoEach(ctx, len(funds), func(i int, view rail.View, _ time.Time) ([]events.Data, error) {
		return reportDisputeFunds(view, dispute.Transaction, funds[i]), nil
	})
}
