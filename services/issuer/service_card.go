package issuer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/stripe/stripe-go/v85"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// cardRail gives a token a virtual card at Stripe, and answers for that card when a merchant tries it.
type cardRail struct{ *issuer }

var (
	stripeHTTP = &http.Client{Timeout: 15 * time.Second, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	errNoRail  = api.CodeUnavailable.Problemf("the policy has no rails.card")
)

// connect returns a client that logs nothing, since an answer may hold a card's number.
func (c *cardRail) connect(ctx context.Context) (*stripe.Client, *policy.CardRail, error) {
	rails, err := c.rails(ctx)
	if err != nil || rails.Card == nil {
		return nil, nil, cmp.Or[error](err, errNoRail)
	}
	secret, err := c.secret(rails.Card.Credential)
	return stripe.NewClient(secret, stripe.WithBackends(stripe.NewBackendsWithConfig(&stripe.BackendConfig{
		URL: new(strings.TrimSuffix(c.StripeAPIURL, "/")), HTTPClient: stripeHTTP, EnableTelemetry: new(false),
		LeveledLogger: &stripe.LeveledLogger{Level: stripe.LevelNull},
	}))), rails.Card, err
}

// stripeFailure words an error without anything of Stripe's answer but its codes.
func stripeFailure(err error) error {
	if _, ours := errors.AsType[*api.Problem](err); ours || err == nil {
		return err
	} else if refusal, ok := errors.AsType[*stripe.Error](err); ok {
		codes := strings.Fields(fmt.Sprint(refusal.Type, " ", refusal.Code, " ", refusal.Param, " ", refusal.RequestID))
		return api.CodeUnavailable.Problemf("Stripe answered %d (%.200s)", refusal.HTTPStatusCode, strings.Join(codes, ", "))
	}
	return api.CodeUnavailable.Problemf("Stripe could not be reached, or its answer was lost; retry")
}

// getCard shows a card's number only once its id is in the log. So a card whose creation was cut short is known to nobody.
func (c *cardRail) getCard(ctx context.Context, by commands.By[string]) (api.Card, error) {
	var issued *events.TokenIssued
	offer := func(s *state, now time.Time) ([]events.Data, api.Card, error) {
		refused, result, cardID, err := s.offerCard(by.KeyID, by.Input, now)
		issued = result.issued
		return refused, api.Card{Redemption: result.Redemption, CardID: cardID}, err
	}
	shown, err := runner.Change(ctx, c.Runner, offer)
	if err != nil || shown.Result != api.Accepted {
		return shown, err
	}
	replayed := shown.CardID != ""
	client, rail, err := c.connect(ctx)
	if err == nil && !replayed {
		if err = c.create(ctx, client, rail.Cardholder, issued); err == nil {
			shown, err = runner.Change(ctx, c.Runner, offer) // the token may have ended meanwhile
		}
	}
	if err != nil || shown.Result != api.Accepted {
		return shown, stripeFailure(err)
	}
	card, err := client.V1IssuingCards.Retrieve(ctx, shown.CardID, &stripe.IssuingCardRetrieveParams{Expand: stripe.StringSlice([]string{"number", "cvc"})})
	if err != nil {
		return shown, stripeFailure(err)
	}
	shown.Number, shown.CVC, shown.ExpMonth, shown.ExpYear, shown.Replayed = card.Number, card.CVC, card.ExpMonth, card.ExpYear, replayed
	return shown, nil
}

// create makes one card for a token however often it is tried, because its idempotency key is the nonce.
func (c *cardRail) create(ctx context.Context, client *stripe.Client, cardholder string, issued *events.TokenIssued) error {
	made, err := client.V1IssuingCards.Create(ctx, &stripe.IssuingCardCreateParams{
		Params: stripe.Params{IdempotencyKey: new("remit-card-" + issued.Nonce)},
		Type:   new("virtual"), Status: new("active"), Cardholder: &cardholder, Currency: new(strings.ToLower(issued.Currency)),
		Metadata: map[string]string{nonceField: issued.Nonce},
		LifecycleControls: &stripe.IssuingCardCreateLifecycleControlsParams{
			CancelAfter: &stripe.IssuingCardCreateLifecycleControlsCancelAfterParams{PaymentCount: &issued.MaxUses},
		},
		SpendingControls: &stripe.IssuingCardCreateSpendingControlsParams{
			SpendingLimits: []*stripe.IssuingCardCreateSpendingControlsSpendingLimitParams{{Amount: &issued.AmountCeilingMinor, Interval: new("all_time")}},
		},
	})
	if err != nil {
		return err
	}
	made.Metadata = map[string]string{nonceField: issued.Nonce}
	return c.Do(ctx, func(s *state, _ time.Time) ([]events.Data, error) { return s.adopt(made), nil })
}

func (*cardRail) Read(_ context.Context, by commands.By[*stripe.IssuingAuthorization]) (reading, error) {
	asked := by.Input
	if asked.PendingRequest == nil || asked.PendingRequest.Amount < 0 || asked.ID == "" {
		return nil, api.CodeInvalid.Problemf("the authorization asks for nothing")
	}
	return func(s *state, _ time.Time) (*attempt, error) {
		a := s.attemptOnCard(asked, asked.PendingRequest.Amount, asked.PendingRequest.Currency)
		a.Increment = len(asked.RequestHistory)
		return a, nil
	}, nil
}

func (*cardRail) Answer(_ context.Context, _ *stripe.IssuingAuthorization, result outcome) (approved bool, err error) {
	return result.Result == api.Accepted, nil
}
