package card

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/stripe/stripe-go/v85"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

// decideAuthorization judges a request for a new authorization, or for an increment of one.
func (h *Handler) decideAuthorization(ctx context.Context, encoded []byte) (approved bool, err error) {
	authorization, err := decode[stripe.IssuingAuthorization](encoded)
	if err != nil {
		return false, err
	}
	pending := authorization.PendingRequest
	if pending == nil || pending.Amount < 0 {
		return false, api.CodeInvalid.Problemf("the authorization has no pending request with a valid amount")
	}
	outcome, err := h.host.Decide(ctx, "", func(view rail.View, _ time.Time) (*rail.Attempt, error) {
		attempt := attemptOf(view, authorization, pending)
		attempt.Increment = len(authorization.RequestHistory)
		attempt.MayBeCheck = attempt.MayBeCheck && attempt.Increment == 0
		return attempt, nil
	})
	return outcome.Result == api.Accepted, err
}

// recordAuthorizationEvent records the authorization in an event. Stripe writes events in the API version of the
// webhook endpoint, and not in that of Remit's requests. An older version calls an expired authorization reversed,
// although it can still be captured, so its true status is fetched.
func (h *Handler) recordAuthorizationEvent(ctx context.Context, event *webhookEvent) error {
	authorization, err := decode[stripe.IssuingAuthorization](event.Data.Object)
	if err != nil {
		return err
	}
	if authorization.Status == stripe.IssuingAuthorizationStatusReversed && !knowsExpiry(event.APIVersion) {
		authorization, err = h.fetchAuthorization(ctx, authorization.ID)
		if err != nil {
			return err
		}
	}
	if err := h.recordAuthorization(ctx, authorization); err != nil {
		return err
	}
	if event.Type == stripe.EventTypeIssuingAuthorizationCreated {
		return h.makeRoomForChecks(ctx, authorization)
	}
	return nil
}

// knowsExpiry reports whether an API version, such as 2025-03-31.basil, has the status expired.
func knowsExpiry(version string) bool {
	day, _, _ := strings.Cut(version, ".")
	_, err := time.Parse(time.DateOnly, day)
	return err == nil && day >= "2025-03-31"
}

// makeRoomForChecks raises a card's spending limit if an authorization may be a check of the card. A failure at Stripe
// is only logged: it leaves the lower limit, and the event's next delivery would come too late for the purchase.
func (h *Handler) makeRoomForChecks(ctx context.Context, authorization *stripe.IssuingAuthorization) error {
	limit, err := rail.Peek(h.host, func(view rail.View) int64 { return limitWithChecks(view, authorization) })
	if err != nil || limit == 0 {
		return err
	}
	client, _, err := h.connect(ctx)
	if err == nil {
		controls := &stripe.IssuingCardUpdateSpendingControlsParams{
			SpendingLimits: []*stripe.IssuingCardUpdateSpendingControlsSpendingLimitParams{{Amount: &limit, Interval: new(limitInterval)}},
		}
		_, err = client.V1IssuingCards.Update(ctx, authorization.Card.ID, &stripe.IssuingCardUpdateParams{SpendingControls: controls})
	}
	if err != nil {
		slog.Warn("a check of a card takes up part of its limit, which could not be raised", "card_id", authorization.Card.ID, "cause", redact(err))
	}
	return nil
}

// recordAuthorization records what has become of an authorization, and then each of its transactions.
func (h *Handler) recordAuthorization(ctx context.Context, authorization *stripe.IssuingAuthorization) error {
	return h.host.DoEach(ctx, 1+len(authorization.Transactions), func(i int, view rail.View, now time.Time) ([]events.Data, error) {
		if i == 0 {
			return syncAuthorization(view, authorization, now), nil
		}
		return reportTransaction(view, authorization.Transactions[i-1]), nil
	})
}

func (h *Handler) fetchAuthorization(ctx context.Context, id string) (*stripe.IssuingAuthorization, error) {
	client, _, err := h.connect(ctx)
	if err != nil {
		return nil, err
	}
	authorization, err := client.V1IssuingAuthorizations.Retrieve(ctx, id, nil)
	if err != nil {
		return nil, err
	}
	if !canBeRecorded(authorization) {
		return nil, errBadObject
	}
	return authorization, nil
}
