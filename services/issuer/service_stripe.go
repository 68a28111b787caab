package issuer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/stripe/stripe-go/v85"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/eventlog/outbox"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const (
	// decisionTime leaves a part of Stripe's two seconds for the way there and back.
	decisionTime = 1500 * time.Millisecond
	pageSize     = 100
	// maxListed bounds one poll, and ends a list that goes round in a circle.
	maxListed = 200_000
)

var errNotStripe = api.CodeUnauthorized.Problemf("the request is not signed by Stripe within the last five minutes, or Remit has no rails.card with a webhook secret")

// takeEvent acknowledges an event only once what it says is on disk, so that Stripe sends any other again.
func (c *cardRail) takeEvent(ctx context.Context, by commands.By[commands.SignedBody]) (reply commands.StripeReply, err error) {
	deciding, cancel := context.WithTimeout(ctx, decisionTime)
	defer cancel()
	var rail *policy.CardRail
	if err := c.Peek(func(s *state, _ time.Time) error { rail = s.Policy.Rails.Card; return nil }); err != nil || rail == nil {
		return reply, cmp.Or[error](err, errNotStripe)
	}
	if secret, err := c.secret(rail.WebhookCredential); err != nil || stripe.ValidatePayload(by.Input.Body, by.Input.Signature, secret) != nil {
		return reply, errNotStripe
	}
	var event struct {
		Type stripe.EventType
		Data struct{ Object json.RawMessage }
	}
	if json.Unmarshal(by.Input.Body, &event) != nil {
		return reply, errBadEvent
	}
	reply.Version = stripe.APIVersion
	switch object := event.Data.Object; event.Type {
	case stripe.EventTypeIssuingAuthorizationRequest:
		reply.Approved = new(false)
		if err := take(deciding, object, func(ctx context.Context, asked *stripe.IssuingAuthorization) (err error) {
			*reply.Approved, err = serve(c.issuer, c)(ctx, commands.By[*stripe.IssuingAuthorization]{Input: asked})
			return err
		}); err != nil {
			slog.Warn("a card authorization is declined, because it could not be decided", "cause", err)
		}
	case stripe.EventTypeIssuingAuthorizationCreated, stripe.EventTypeIssuingAuthorizationUpdated:
		err = take(ctx, object, c.takeAuthorization)
	case stripe.EventTypeIssuingTransactionCreated, stripe.EventTypeIssuingTransactionUpdated:
		err = take(ctx, object, c.takeTransaction)
	case stripe.EventTypeIssuingCardCreated: // it finds a card whose creation was never answered
		err = take(ctx, object, func(ctx context.Context, made *stripe.IssuingCard) error {
			return c.Do(ctx, func(s *state, _ time.Time) ([]events.Data, error) { return s.adopt(made), nil })
		})
	}
	return reply, stripeFailure(err)
}

var (
	errBadEvent  = api.CodeMalformed.Problemf("the body is no event of Stripe's")
	errBadObject = api.CodeUnavailable.Problemf("Stripe's answer has an object without a usable id or time")
)

func take[Object any](ctx context.Context, encoded []byte, handle func(context.Context, *Object) error) error {
	object := new(Object)
	if json.Unmarshal(encoded, object) != nil || !canBeRecorded(object) {
		return errBadEvent
	}
	return handle(ctx, object)
}

func (c *cardRail) takeAuthorization(ctx context.Context, authorization *stripe.IssuingAuthorization) error {
	return c.DoEach(ctx, 1+len(authorization.Transactions), func(i int, s *state, now time.Time) ([]events.Data, error) {
		if i == 0 {
			return s.takeOutcome(authorization, now), nil
		}
		return s.takeTransaction(authorization.Transactions[i-1]), nil
	})
}

// takeTransaction first fetches an authorization whose own event has not come, since that says when the card was used.
func (c *cardRail) takeTransaction(ctx context.Context, transaction *stripe.IssuingTransaction) error {
	var news bool
	if err := c.Peek(func(s *state, _ time.Time) error { news = s.isNews(transaction); return nil }); err != nil {
		return err
	}
	if news {
		client, _, err := c.connect(ctx)
		var authorization *stripe.IssuingAuthorization
		if err == nil {
			authorization, err = client.V1IssuingAuthorizations.Retrieve(ctx, transaction.Authorization.ID, nil)
		}
		if err == nil && !canBeRecorded(authorization) {
			err = errBadObject
		}
		if err != nil { // the money has moved, so it is booked all the same
			slog.Warn("a capture is judged without its authorization", "transaction", transaction.ID, "cause", stripeFailure(err))
		} else if err := c.takeAuthorization(ctx, authorization); err != nil {
			return err
		}
	}
	return c.Do(ctx, func(s *state, _ time.Time) ([]events.Data, error) { return s.takeTransaction(transaction), nil })
}

func (c *cardRail) watch(ctx context.Context) error {
	return keepPolling(ctx, api.RailCard, c.StripePoll, func(ctx context.Context) error { return stripeFailure(c.poll(ctx)) })
}

// poll makes up for webhooks that never came.
func (c *cardRail) poll(ctx context.Context) error {
	var transactions, authorizations time.Time
	if err := c.Peek(func(s *state, _ time.Time) error { transactions, authorizations = s.pollFrom(); return nil }); err != nil || transactions.IsZero() {
		return err
	}
	began, page := c.Now(), stripe.ListParams{Limit: new(int64(pageSize))}
	client, _, err := c.connect(ctx)
	if errors.Is(err, errNoRail) {
		return nil
	} else if err != nil {
		return err
	}
	if err := takeAll(ctx, client.V1IssuingAuthorizations.List(ctx, &stripe.IssuingAuthorizationListParams{
		ListParams: page, CreatedRange: &stripe.RangeQueryParams{GreaterThanOrEqual: authorizations.Unix()},
	}), c.takeAuthorization); err != nil {
		return err
	}
	if err := takeAll(ctx, client.V1IssuingTransactions.List(ctx, &stripe.IssuingTransactionListParams{
		ListParams: page, CreatedRange: &stripe.RangeQueryParams{GreaterThanOrEqual: transactions.Unix()},
	}), c.takeTransaction); err != nil {
		return err
	}
	return c.Do(ctx, func(s *state, now time.Time) ([]events.Data, error) {
		return s.advance(stripeSource, began.Unix(), now), nil
	})
}

// takeAll reads every page, and then takes the oldest first, so that of two charges the later is the duplicate.
func takeAll[Object any](ctx context.Context, list *stripe.V1List[Object], handle func(context.Context, Object) error) error {
	var all []Object
	for object, err := range list.All(ctx) {
		if all = append(all, object); err != nil {
			return err
		} else if !canBeRecorded(object) {
			return errBadObject
		} else if len(all) > maxListed {
			return api.CodeUnavailable.Problemf("Stripe lists more than %d objects", maxListed)
		}
	}
	for i := len(all) - 1; i >= 0; i-- {
		if err := handle(ctx, all[i]); err != nil {
			return err
		}
	}
	return nil
}

func (c *cardRail) cancelRetired(ctx context.Context) error {
	record := func(ctx context.Context, nonce string, end func(*token) events.Data) error {
		return c.Do(ctx, func(s *state, _ time.Time) ([]events.Data, error) {
			if !s.retired.Has(cardLane, nonce) {
				return nil, nil
			}
			return []events.Data{end(s.tokens[nonce])}, nil
		})
	}
	courier := &outbox.Dispatcher[string]{
		Patience: c.DeliveryPatience,
		Heads: func() (heads []outbox.Job[string]) {
			_ = c.Peek(func(s *state, _ time.Time) error { heads = s.retired.Heads(); return nil })
			return heads
		},
		Deliver: func(ctx context.Context, job outbox.Job[string]) error {
			if err := c.cancel(ctx, job.Value); err != nil {
				return stripeFailure(err)
			}
			return record(ctx, job.ID, func(t *token) events.Data { return &events.CardCancelled{TokenRef: t.TokenRef} })
		},
		GiveUp: func(ctx context.Context, job outbox.Job[string], cause string) error {
			slog.Warn("a card could not be cancelled yet, so its token's hold stays", "card_id", job.Value, "cause", cause)
			return record(ctx, job.ID, func(t *token) events.Data {
				return &events.DeliveryFailed{Delivery: events.Delivery{ID: t.Nonce, Destination: cardLane, Topic: "card.cancel", Tenant: t.Tenant}, Cause: cause}
			})
		},
	}
	return courier.Run(ctx)
}

// cancel ends a card, and then takes in all its authorizations, so that none which was approved without Remit is missed.
func (c *cardRail) cancel(ctx context.Context, cardID string) error {
	client, _, err := c.connect(ctx)
	if err != nil {
		return err
	}
	_, err = client.V1IssuingCards.Update(ctx, cardID, &stripe.IssuingCardUpdateParams{Status: new(string(stripe.IssuingCardStatusCanceled))})
	if refusal, ok := errors.AsType[*stripe.Error](err); ok && refusal.HTTPStatusCode == http.StatusBadRequest { // Stripe may have cancelled it itself
		if card, unknown := client.V1IssuingCards.Retrieve(ctx, cardID, nil); unknown == nil && card.Status == stripe.IssuingCardStatusCanceled {
			err = nil
		}
	}
	if err != nil {
		return err
	}
	return takeAll(ctx, client.V1IssuingAuthorizations.List(ctx, &stripe.IssuingAuthorizationListParams{
		ListParams: stripe.ListParams{Limit: new(int64(pageSize))}, Card: &cardID,
	}), c.takeAuthorization)
}
