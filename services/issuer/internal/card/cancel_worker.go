package card

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/stripe/stripe-go/v85"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/outbox"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

// cancelTimeout limits one attempt to cancel a card, which takes several requests to Stripe.
const cancelTimeout = time.Minute

// cancelRetiredCards cancels the card of each token that has ended, and records that. The token can close only then.
func (h *Handler) cancelRetiredCards(ctx context.Context) error {
	dispatcher := &outbox.Dispatcher[string]{
		Name:           "card_cancellations",
		RetryFor:       h.host.DeliveryPatience,
		AttemptTimeout: cancelTimeout,
		Ready: func() []outbox.Job[string] {
			// While the state is being rebuilt there are no jobs.
			jobs, _ := rail.Peek(h.host, func(view rail.View) []outbox.Job[string] { return stateOf(view).retired.Ready() })
			return jobs
		},
		Deliver: func(ctx context.Context, job outbox.Job[string]) error {
			if err := h.cancelCard(ctx, job.Value); err != nil {
				return redact(err)
			}
			return h.recordJobEnd(ctx, job, func(token *rail.Token) events.Data { return &events.CardCancelled{TokenRef: token.TokenRef} })
		},
		GiveUp: func(ctx context.Context, job outbox.Job[string], cause string) error {
			slog.Warn("a card could not be cancelled yet, so its token's hold stays", "card_id", job.Value, "cause", cause)
			return h.recordJobEnd(ctx, job, func(token *rail.Token) events.Data {
				delivery := events.Delivery{ID: token.Nonce, Destination: cancelPartition, Topic: "card.cancel", Tenant: token.Tenant}
				return &events.DeliveryFailed{Delivery: delivery, Cause: cause}
			})
		},
	}
	return dispatcher.Run(ctx)
}

// recordJobEnd records how a cancellation has ended, unless its job has left the queue meanwhile.
func (h *Handler) recordJobEnd(ctx context.Context, job outbox.Job[string], end func(*rail.Token) events.Data) error {
	return h.host.Record(ctx, func(view rail.View, _ time.Time) []events.Data {
		if !stateOf(view).retired.Has(cancelPartition, job.ID) {
			return nil
		}
		return []events.Data{end(view.Token(job.ID))}
	})
}

// cancelCard cancels a card at Stripe. It then records all the card's authorizations, so that the token does not close
// without one that was approved without Remit.
func (h *Handler) cancelCard(ctx context.Context, cardID string) error {
	client, _, err := h.connect(ctx)
	if err != nil {
		return err
	}
	if err := cancelAtStripe(ctx, client, cardID); err != nil {
		return err
	}
	authorizations := client.V1IssuingAuthorizations.List(ctx, &stripe.IssuingAuthorizationListParams{
		ListParams: stripe.ListParams{Limit: new(int64(pageSize))},
		Card:       &cardID,
	})
	return forEachListed(ctx, authorizations, h.recordAuthorization)
}

func cancelAtStripe(ctx context.Context, client *stripe.Client, cardID string) error {
	cancellation := &stripe.IssuingCardUpdateParams{Status: new(string(stripe.IssuingCardStatusCanceled))}
	_, err := client.V1IssuingCards.Update(ctx, cardID, cancellation)
	if wasAlreadyCancelled(ctx, client, cardID, err) {
		return nil
	}
	return err
}

// wasAlreadyCancelled reports whether a cancellation failed because the card is cancelled. Stripe cancels a card by
// itself when it reaches its payment count.
func wasAlreadyCancelled(ctx context.Context, client *stripe.Client, cardID string, failure error) bool {
	refusal, ok := errors.AsType[*stripe.Error](failure)
	if !ok || refusal.HTTPStatusCode != http.StatusBadRequest {
		return false
	}
	card, err := client.V1IssuingCards.Retrieve(ctx, cardID, nil)
	return err == nil && card.Status == stripe.IssuingCardStatusCanceled
}
