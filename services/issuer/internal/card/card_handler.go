package card

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/stripe/stripe-go/v85"
	"golang.org/x/sync/singleflight"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

// Handler answers the rail's commands, and runs its workers.
type Handler struct {
	host *rail.Host
	// creations holds the cards that are being created, by nonce.
	creations singleflight.Group
}

// NewHandler returns the handler that Serve connects to the bus.
func NewHandler(host *rail.Host) *Handler { return &Handler{host: host} }

// objection is a reason not to hand out a card that only Stripe's answer shows.
type objection struct {
	reason  api.Reason
	message string
}

var (
	cardIsCancelled = objection{api.ReasonAlreadyUsed, "Stripe has cancelled the token's card. A new purchase needs a new token."}
	cardIsPaused    = objection{api.ReasonFrozen, "The token's card has been made inactive at Stripe."}
	wrongCurrency   = objection{api.ReasonCurrencyMismatch,
		"The Stripe account does not issue cards in this currency. An operator should set rails.card.currency to the one that it does."}
)

// GetCard shows a token's card to a key that holds the token, and creates the card if there is none yet. It fetches the
// number only once the card's id is in the log, so nobody knows the number of a card whose creation was interrupted.
func (h *Handler) GetCard(ctx context.Context, by commands.By[string]) (api.Card, error) {
	outcome, cardID, err := h.checkToken(ctx, by, "")
	if err != nil || outcome.Result != api.Accepted {
		return api.Card{Redemption: outcome.Redemption}, err
	}
	client, config, err := h.connect(ctx)
	if err != nil {
		return api.Card{}, redact(err)
	}

	existed := cardID != ""
	if !existed {
		err := h.createCard(ctx, client, config, outcome.Issued)
		if refusal, ok := errors.AsType[*stripe.Error](err); ok && refusal.Param == "currency" {
			return h.refuse(ctx, by, wrongCurrency)
		}
		if err != nil {
			return api.Card{}, redact(err)
		}
		// The token may have been revoked or frozen, or have expired, while Stripe was answering.
		outcome, cardID, err = h.checkToken(ctx, by, "")
		if err != nil || outcome.Result != api.Accepted {
			return api.Card{Redemption: outcome.Redemption}, redact(err)
		}
	}

	withNumber := &stripe.IssuingCardRetrieveParams{Expand: stripe.StringSlice([]string{"number", "cvc"})}
	card, err := client.V1IssuingCards.Retrieve(ctx, cardID, withNumber)
	if err != nil {
		return api.Card{}, redact(err)
	}
	switch currency := strings.ToUpper(string(card.Currency)); {
	case card.Status == stripe.IssuingCardStatusCanceled:
		if err := h.retireCard(ctx, outcome.Nonce); err != nil {
			return api.Card{}, err
		}
		return h.refuse(ctx, by, cardIsCancelled)
	case card.Status == stripe.IssuingCardStatusInactive:
		return h.refuse(ctx, by, cardIsPaused)
	case currency != "" && currency != outcome.Issued.Currency && currency != config.Currency:
		return h.refuse(ctx, by, wrongCurrency)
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

// checkToken decides whether a token could be used on a card now, by an attempt for an amount of zero. Unless objected
// is "", it cannot. It also returns the id of the token's card, if that exists.
func (h *Handler) checkToken(ctx context.Context, by commands.By[string], objected api.Reason) (outcome rail.Outcome, cardID string, err error) {
	outcome, err = h.host.Decide(ctx, by.KeyID, func(view rail.View, now time.Time) (*rail.Attempt, error) {
		token, holder, err := view.HeldToken(by.KeyID, by.Input, now)
		if err != nil {
			return nil, err
		}
		cardID = stateOf(view).cardIDs[token.Nonce]
		attempt := &rail.Attempt{
			Use:       events.Use{Rail: api.RailCard, KeyID: by.KeyID, MerchantID: token.MerchantID, Currency: token.Currency},
			Nonce:     token.Nonce,
			Holder:    holder,
			Objection: objected,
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

// refuse records a refusal to hand out a card, and returns the answer.
func (h *Handler) refuse(ctx context.Context, by commands.By[string], objected objection) (api.Card, error) {
	outcome, _, err := h.checkToken(ctx, by, objected.reason)
	if outcome.Reason == objected.reason {
		outcome.Message = objected.message
	}
	return api.Card{Redemption: outcome.Redemption}, err
}

// retireCard starts to end a token whose card can no longer be used, which frees what its authorizations do not hold.
func (h *Handler) retireCard(ctx context.Context, nonce string) error {
	return h.host.Record(ctx, func(view rail.View, _ time.Time) []events.Data {
		token := view.Token(nonce)
		if token == nil || token.Instrument != rail.InstrumentActive {
			return nil
		}
		return []events.Data{stateOf(view).Retire(token)}
	})
}
