package card

import (
	"context"
	"errors"
	"time"

	"github.com/stripe/stripe-go/v85"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

// pollOverlap is how far before the last poll the next one starts. Stripe lists objects by their time of creation, so
// without an overlap a poll would miss those that appear or change later.
const pollOverlap = 6 * time.Hour

// pollStripe makes up for webhooks that never came, by listing recent authorizations, transactions, disputes
// and cards.
func (h *Handler) pollStripe(ctx context.Context) error {
	return rail.Poll(ctx, api.RailCard, h.host.StripePoll, func(ctx context.Context) error { return redact(h.pollOnce(ctx)) })
}

// pollStart holds the times of creation from which a poll lists each kind of object.
type pollStart struct{ transactions, authorizations time.Time }

// nextPollStart returns nil before the first card, when there is nothing to poll for. Authorizations are listed from
// the issue of the oldest open token that has an unfinished use, since their status can change for weeks.
func nextPollStart(view rail.View) *pollStart {
	cursor := stateOf(view).cursor
	if !cursor.IsSet() {
		return nil
	}
	since := time.Unix(cursor.Position, 0).Add(-pollOverlap)
	start := &pollStart{transactions: since, authorizations: since}
	for token := range view.LapsingTokens(api.RailCard) {
		if !token.Closed && token.NotBefore.Before(start.authorizations) {
			start.authorizations = token.NotBefore.Add(-time.Minute)
		}
	}
	return start
}

func (h *Handler) pollOnce(ctx context.Context) error {
	start, err := rail.Peek(h.host, nextPollStart)
	if err != nil || start == nil {
		return err
	}
	began := h.host.Now()
	client, _, err := h.connect(ctx)
	if errors.Is(err, errNotConfigured) {
		return nil
	}
	if err != nil {
		return err
	}

	page := stripe.ListParams{Limit: new(int64(pageSize))}
	authorizations := client.V1IssuingAuthorizations.List(ctx, &stripe.IssuingAuthorizationListParams{
		ListParams:   page,
		CreatedRange: &stripe.RangeQueryParams{GreaterThanOrEqual: start.authorizations.Unix()},
	})
	if err := forEachListed(ctx, authorizations, h.recordAuthorization); err != nil {
		return err
	}
	transactions := client.V1IssuingTransactions.List(ctx, &stripe.IssuingTransactionListParams{
		ListParams:   page,
		CreatedRange: &stripe.RangeQueryParams{GreaterThanOrEqual: start.transactions.Unix()},
	})
	if err := forEachListed(ctx, transactions, h.recordTransaction); err != nil {
		return err
	}
	if err := h.pollDisputes(ctx, client, start.transactions); err != nil {
		return err
	}
	if err := forEachListed(ctx, activeCards(ctx, client, start.transactions), h.recordCard); err != nil {
		return err
	}
	return h.host.Record(ctx, func(view rail.View, now time.Time) []events.Data {
		return stateOf(view).cursor.Advance(&events.RailPolled{Rail: api.RailCard, Cursor: began.Unix()}, now)
	})
}
