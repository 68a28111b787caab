package card

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/stripe/stripe-go/v85"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

// clockDifference is how far Stripe's clock may be behind Remit's.
const clockDifference = 5 * time.Minute

// createCard creates a token's card at Stripe, and records its id. Concurrent requests for one token share one attempt.
func (h *Handler) createCard(ctx context.Context, client *stripe.Client, config *policy.CardRail, issued *events.TokenIssued) error {
	_, err, _ := h.creations.Do(issued.Nonce, func() (any, error) {
		card, err := createOnce(ctx, client, config, issued)
		if err != nil {
			return nil, err
		}
		if !canBeRecorded(card) {
			return nil, errBadObject
		}
		return nil, h.adoptCard(ctx, issued.Nonce, card)
	})
	return err
}

// createOnce returns a token's card, and creates it if Stripe has none. The idempotency key comes from the nonce, so a
// lost answer leads to the same card.
//
// Stripe also saves a failure under that key, and repeats it to every retry. A failed request may still have made the
// card, so a new key is used only if Stripe lists none.
func createOnce(ctx context.Context, client *stripe.Client, config *policy.CardRail, issued *events.TokenIssued) (*stripe.IssuingCard, error) {
	key := "remit-card-" + issued.Nonce
	card, err := client.V1IssuingCards.Create(ctx, cardParams(config, issued, key))
	if !isSavedFailure(err) {
		return card, err
	}
	var found *stripe.IssuingCard
	err = forEachListed(ctx, activeCards(ctx, client, issued.NotBefore.Add(-clockDifference)), func(_ context.Context, card *stripe.IssuingCard) error {
		if card.Metadata[nonceField] == issued.Nonce {
			found = cmp.Or(found, card)
		}
		return nil
	})
	if err != nil || found != nil {
		return found, err
	}
	return client.V1IssuingCards.Create(ctx, cardParams(config, issued, key+"-"+rand.Text()))
}

// isSavedFailure reports whether a request would fail again under the same idempotency key, whatever has been mended
// since. A conflict is not such a failure: it says that the first request is still running.
func isSavedFailure(err error) bool {
	failure, ok := errors.AsType[*stripe.Error](err)
	if !ok || failure.HTTPStatusCode == http.StatusConflict {
		return false
	}
	isReplayed := failure.LastResponse != nil && failure.LastResponse.Header.Get("Idempotent-Replayed") == "true"
	return isReplayed || failure.HTTPStatusCode == http.StatusInternalServerError || failure.Type == stripe.ErrorTypeIdempotency
}

// cardParams describes a token's card. A card in another currency than its token gets no spending limit, since that
// would take a rate. The decision on each authorization enforces the ceiling either way.
func cardParams(config *policy.CardRail, issued *events.TokenIssued, idempotencyKey string) *stripe.IssuingCardCreateParams {
	currency := cmp.Or(config.Currency, issued.Currency)
	params := &stripe.IssuingCardCreateParams{
		Params:     stripe.Params{IdempotencyKey: &idempotencyKey},
		Type:       new("virtual"),
		Status:     new(string(stripe.IssuingCardStatusActive)),
		Cardholder: &config.Cardholder,
		Currency:   new(strings.ToLower(currency)),
		Metadata:   map[string]string{nonceField: issued.Nonce},
		LifecycleControls: &stripe.IssuingCardCreateLifecycleControlsParams{
			CancelAfter: &stripe.IssuingCardCreateLifecycleControlsCancelAfterParams{PaymentCount: &issued.MaxUses},
		},
	}
	if currency == issued.Currency {
		limit := amount{issued.AmountCeilingMinor, currency}.asStripeLimit()
		params.SpendingControls = &stripe.IssuingCardCreateSpendingControlsParams{
			SpendingLimits: []*stripe.IssuingCardCreateSpendingControlsSpendingLimitParams{{Amount: &limit, Interval: new(limitInterval)}},
		}
	}
	return params
}

// activeCards lists the cards that were created since some time, and are not cancelled or paused.
func activeCards(ctx context.Context, client *stripe.Client, since time.Time) *stripe.V1List[*stripe.IssuingCard] {
	return client.V1IssuingCards.List(ctx, &stripe.IssuingCardListParams{
		ListParams:   stripe.ListParams{Limit: new(int64(pageSize))},
		CreatedRange: &stripe.RangeQueryParams{GreaterThanOrEqual: since.Unix()},
		Status:       new(string(stripe.IssuingCardStatusActive)),
	})
}

// recordCard is adoptCard for the token in a card's metadata. This finds a card whose creation Stripe never answered.
func (h *Handler) recordCard(ctx context.Context, card *stripe.IssuingCard) error {
	return h.adoptCard(ctx, card.Metadata[nonceField], card)
}

// adoptCard makes a card its token's, or cancels it if the token has another. Stripe can finish a failed request later,
// and so make a second card. Nobody has seen that card's number, and its authorizations would be declined.
func (h *Handler) adoptCard(ctx context.Context, nonce string, card *stripe.IssuingCard) error {
	isSpare := false
	err := h.host.Record(ctx, func(view rail.View, _ time.Time) []events.Data {
		isSpare = stateOf(view).cardIDs[nonce] != "" && tokenOf(view, card) == nil
		return linkCard(view, nonce, card.ID)
	})
	if err != nil || !isSpare {
		return err
	}
	client, _, err := h.connect(ctx)
	if err != nil {
		return err
	}
	return cancelAtStripe(ctx, client, card.ID)
}
