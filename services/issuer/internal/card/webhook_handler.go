package card

import (
	"context"
	"log/slog"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/stripe/stripe-go/v85"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

// decisionTimeout limits the decision on an authorization request. Stripe waits two seconds, and the rest of that is
// left for the network.
const decisionTimeout = 1500 * time.Millisecond

var (
	errNotSigned = api.CodeUnauthorized.Problemf(
		"the request is not signed by Stripe within the last five minutes, or Remit has no rails.card with a webhook secret")
	errBadEvent = api.CodeMalformed.Problemf("the body is not a Stripe event")
)

// webhookEvent is the part of a Stripe event that Remit reads.
type webhookEvent struct {
	Type       stripe.EventType `json:"type"`
	APIVersion string           `json:"api_version"`
	Data       struct {
		Object jsontext.Value `json:"object"`
	} `json:"data"`
}

// Webhook handles an event from Stripe. It acknowledges the event only once what that says is durable, so that Stripe
// delivers it again after any failure. Events of other types are acknowledged and ignored.
func (h *Handler) Webhook(ctx context.Context, by commands.By[commands.SignedBody]) (commands.StripeReply, error) {
	deciding, cancel := context.WithTimeout(ctx, decisionTimeout)
	defer cancel()
	if err := h.verify(by.Input); err != nil {
		return commands.StripeReply{}, err
	}
	var event webhookEvent
	if json.Unmarshal(by.Input.Body, &event, jsonv1.DefaultOptionsV1()) != nil {
		return commands.StripeReply{}, errBadEvent
	}

	reply := commands.StripeReply{Version: stripe.APIVersion}
	object := event.Data.Object
	var err error
	switch event.Type {
	case stripe.EventTypeIssuingAuthorizationRequest:
		approved, undecided := h.decideAuthorization(deciding, object)
		if undecided != nil {
			slog.Warn("a card authorization is declined, because it could not be decided", "cause", undecided)
		}
		reply.Approved = &approved
	case stripe.EventTypeIssuingAuthorizationCreated, stripe.EventTypeIssuingAuthorizationUpdated:
		err = h.recordAuthorizationEvent(ctx, &event)
	case stripe.EventTypeIssuingTransactionCreated, stripe.EventTypeIssuingTransactionUpdated:
		err = handleObject(ctx, object, h.recordTransaction)
	case stripe.EventTypeIssuingCardCreated:
		err = handleObject(ctx, object, h.recordCard)
	case stripe.EventTypeIssuingDisputeFundsReinstated, stripe.EventTypeIssuingDisputeFundsRescinded, stripe.EventTypeIssuingDisputeClosed:
		err = handleObject(ctx, object, h.fetchDispute)
	}
	return reply, redact(err)
}

// verify checks the signature of a webhook. The caller is not authenticated, so the error does not say what is missing.
func (h *Handler) verify(request commands.SignedBody) error {
	config, err := rail.Peek(h.host, func(view rail.View) *policy.CardRail { return view.Registry().Policy.Rails.Card })
	if err != nil {
		return err
	}
	if config == nil {
		return errNotSigned
	}
	secret, err := h.host.Secret(config.WebhookCredential)
	if err != nil || stripe.ValidatePayload(request.Body, request.Signature, secret) != nil {
		return errNotSigned
	}
	return nil
}

// decode reads the object of an event, and returns errBadEvent unless it can be recorded.
func decode[Object any](encoded []byte) (*Object, error) {
	object := new(Object)
	if json.Unmarshal(encoded, object, jsonv1.DefaultOptionsV1()) != nil || !canBeRecorded(object) {
		return nil, errBadEvent
	}
	return object, nil
}

func handleObject[Object any](ctx context.Context, encoded []byte, handle func(context.Context, *Object) error) error {
	object, err := decode[Object](encoded)
	if err != nil {
		return err
	}
	return handle(ctx, object)
}

// recordTransaction reports a transaction. If that captures an authorization whose own event has not come, it first
// fetches the authorization, which says when the card was used.
func (h *Handler) recordTransaction(ctx context.Context, transaction *stripe.IssuingTransaction) error {
	unknown, err := rail.Peek(h.host, func(view rail.View) bool { return capturesUnknownUse(view, transaction) })
	if err != nil {
		return err
	}
	if unknown {
		authorization, err := h.fetchAuthorization(ctx, transaction.Authorization.ID)
		if err != nil { // the money has moved, so the transaction is reported anyway
			slog.Warn("a capture is judged without its authorization", "transaction", transaction.ID, "cause", redact(err))
		} else if err := h.recordAuthorization(ctx, authorization); err != nil {
			return err
		}
	}
	return h.host.Record(ctx, func(view rail.View, _ time.Time) []events.Data { return reportTransaction(view, transaction) })
}
