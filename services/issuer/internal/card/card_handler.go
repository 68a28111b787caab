package card

import (
	"context"
	"strings"
	"time"

	"github.com/stripe/stripe-go/v85"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

// Handler answers the rail's commands, and runs its workers.
type Handler struct{ host *rail.Host }

// NewHandler returns the handler that Serve connects to the bus.
func NewHandler(host *rail.Host) *Handler { return &Handler{host: host} }

// GetCard shows a token's card to a key that holds the token, and creates the card if there is none yet. It fetches the
// number only once the card's id is in the log, so nobody knows the number of a card whose creation was interrupted.
func (h *Handler) GetCard(ctx context.Context, by commands.By[string]) (api.Card, error) {
	outcome, cardID, err := h.checkToken(ctx, by)
	if err != nil || outcome.Result != api.Accepted {
		return api.Card{Redemption: outcome.Redemption}, err
	}
	client, config, err := h.connect(ctx)
	if err != nil {
		return api.Card{}, redact(err)
	}

	existed := cardID != ""
	if !existed {
		if err := h.createCard(ctx, client, config.Cardholder, outcome.Issued); err != nil {
			return api.Card{}, redact(err)
		}
		// The token may have been revoked or frozen, or have expired, while Stripe was answering.
		outcome, cardID, err = h.checkToken(ctx, by)
		if err != nil || outcome.Result != api.Accepted {
			return api.Card{Redemption: outcome.Redemption}, redact(err)
		}
	}

	withNumber := &stripe.IssuingCardRetrieveParams{Expand: stripe.StringSlice([]string{"number", "cvc"})}
	card, err := client.V1IssuingCards.Retrieve(ctx, cardID, withNumber)
	if err != nil {
		return api.Card{}, redact(err)
	}
	outcome.Replayed = existed
	return api.Card{
		Redemption: outcome.Redemption,
		CardID:     cardID,
		Number:     card.Number,
		CVC:        card.CVC,
		ExpMonth:   card.ExpMonth,
		ExpYear:    card.ExpYear,
	}, nil
}

// checkToken decides whether a token could be used on a card now, by an attempt for an amount of zero. It also returns
// the id of the token's card, if that exists.
func (h *Handler) checkToken(ctx context.Context, by commands.By[string]) (outcome rail.Outcome, cardID string, err error) {
	outcome, err = h.host.Decide(ctx, by.KeyID, func(view rail.View, now time.Time) (*rail.Attempt, error) {
		token, holder, err := view.HeldToken(by.KeyID, by.Input, now)
		if err != nil {
			return nil, err
		}
		cardID = stateOf(view).cardIDs[token.Nonce]
		attempt := &rail.Attempt{
			Use:    events.Use{Rail: api.RailCard, KeyID: by.KeyID, MerchantID: token.MerchantID, Currency: token.Currency},
			Nonce:  token.Nonce,
			Holder: holder,
		}
		switch {
		case view.Registry().Policy.Route(token.MerchantID).Rail != api.RailCard:
			attempt.Objection = api.ReasonWrongRail
		case token.Currency == money.USDC:
			attempt.Objection = api.ReasonCurrencyMismatch
		}
		return attempt, nil
	})
	return outcome, cardID, err
}

// createCard creates a token's card at Stripe, and records its id. The idempotency key comes from the nonce, so a token
// gets one card however often this is tried.
func (h *Handler) createCard(ctx context.Context, client *stripe.Client, cardholder string, issued *events.TokenIssued) error {
	card, err := client.V1IssuingCards.Create(ctx, &stripe.IssuingCardCreateParams{
		Params:     stripe.Params{IdempotencyKey: new("remit-card-" + issued.Nonce)},
		Type:       new("virtual"),
		Status:     new("active"),
		Cardholder: &cardholder,
		Currency:   new(strings.ToLower(issued.Currency)),
		Metadata:   map[string]string{nonceField: issued.Nonce},
		LifecycleControls: &stripe.IssuingCardCreateLifecycleControlsParams{
			CancelAfter: &stripe.IssuingCardCreateLifecycleControlsCancelAfterParams{PaymentCount: &issued.MaxUses},
		},
		SpendingControls: &stripe.IssuingCardCreateSpendingControlsParams{
			SpendingLimits: []*stripe.IssuingCardCreateSpendingControlsSpendingLimitParams{
				{Amount: &issued.AmountCeilingMinor, Interval: new("all_time")},
			},
		},
	})
	if err != nil {
		return err
	}
	return h.host.Record(ctx, func(view rail.View, _ time.Time) []events.Data { return linkCard(view, issued.Nonce, card.ID) })
}
