package card

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/stripe/stripe-go/v85"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

const (
	// requestTimeout limits one request to Stripe.
	requestTimeout = 15 * time.Second
	// pageSize is the most objects that Stripe lists in one page.
	pageSize = 100
	// maxListed limits the objects of one list, which also ends a list whose pages form a cycle.
	maxListed = 200_000
	// maxCreated is the Unix time of the year 2200, the latest time of an object that Remit accepts.
	maxCreated = 7_258_118_400
)

// httpClient follows no redirect, so the API key goes only to the configured address.
var httpClient = &http.Client{
	Timeout:       requestTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

var (
	errNotConfigured = api.CodeUnavailable.Problemf("the policy has no rails.card")
	errBadObject     = api.CodeUnavailable.Problemf("Stripe's answer has an object without a usable id or time")
)

// connect returns a client for the Stripe account of the current policy. The client logs nothing, because an answer
// may hold a card's number.
func (h *Handler) connect(ctx context.Context) (*stripe.Client, *policy.CardRail, error) {
	rails, err := h.host.Config(ctx)
	if err != nil {
		return nil, nil, err
	}
	if rails.Card == nil {
		return nil, nil, errNotConfigured
	}
	secret, err := h.host.Secret(rails.Card.Credential)
	if err != nil {
		return nil, nil, err
	}
	backends := stripe.NewBackendsWithConfig(&stripe.BackendConfig{
		URL:             new(strings.TrimSuffix(h.host.StripeAPIURL, "/")),
		HTTPClient:      httpClient,
		EnableTelemetry: new(false),
		LeveledLogger:   &stripe.LeveledLogger{Level: stripe.LevelNull},
	})
	return stripe.NewClient(secret, stripe.WithBackends(backends)), rails.Card, nil
}

// redact turns an error of Stripe's client into an *api.Problem that holds only the status and the codes of the answer,
// since the rest may hold a card's number. It returns nil and Remit's own problems unchanged.
func redact(err error) error {
	if _, isProblem := errors.AsType[*api.Problem](err); isProblem || err == nil {
		return err
	}
	if refusal, ok := errors.AsType[*stripe.Error](err); ok {
		codes := strings.Fields(fmt.Sprint(refusal.Type, " ", refusal.Code, " ", refusal.Param, " ", refusal.RequestID))
		return api.CodeUnavailable.Problemf("Stripe answered %d (%.200s)", refusal.HTTPStatusCode, strings.Join(codes, ", "))
	}
	return api.CodeUnavailable.Problemf("Stripe could not be reached, or its answer was lost; retry")
}

// forEachListed reads all pages of a list, and then handles its objects oldest first. Stripe lists the newest first,
// and of two charges the later one must be the duplicate.
func forEachListed[Object any](ctx context.Context, list *stripe.V1List[Object], handle func(context.Context, Object) error) error {
	var objects []Object
	for object, err := range list.All(ctx) {
		switch {
		case err != nil:
			return err
		case !canBeRecorded(object):
			return errBadObject
		case len(objects) == maxListed:
			return api.CodeUnavailable.Problemf("Stripe lists more than %d objects", maxListed)
		}
		objects = append(objects, object)
	}
	for _, object := range slices.Backward(objects) {
		if err := handle(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

// canBeRecorded reports whether the ids and the time that Remit copies from one of Stripe's objects are fit for the log.
// Every object must pass it before a rule sees it.
func canBeRecorded(object any) bool {
	switch o := object.(type) {
	case *stripe.IssuingCard:
		return o != nil && areValid(o.Created, o.ID)
	case *stripe.IssuingTransaction:
		if o == nil {
			return false
		}
		authorization := cmp.Or(o.Authorization, new(stripe.IssuingAuthorization))
		return areValid(o.Created, o.ID, string(o.Currency), string(o.MerchantCurrency), networkID(o.MerchantData), authorization.ID)
	case *stripe.BalanceTransaction:
		return o != nil && areValid(o.Created, o.ID, string(o.Currency))
	case *stripe.IssuingDispute:
		if o == nil || slices.ContainsFunc(o.BalanceTransactions, func(each *stripe.BalanceTransaction) bool { return !canBeRecorded(each) }) {
			return false
		}
		return areValid(o.Created, o.ID) && (o.Transaction == nil || canBeRecorded(o.Transaction))
	case *stripe.IssuingAuthorization:
		if o == nil || slices.ContainsFunc(o.Transactions, func(each *stripe.IssuingTransaction) bool { return !canBeRecorded(each) }) {
			return false
		}
		pending := cmp.Or(o.PendingRequest, new(stripe.IssuingAuthorizationPendingRequest))
		return areValid(o.Created, o.ID, string(o.Currency), networkID(o.MerchantData), string(pending.Currency))
	default:
		return false
	}
}

func areValid(created int64, id string, optionalIDs ...string) bool {
	return created >= 0 && created <= maxCreated && ident.Require("id", id) == nil && ident.Check("id", optionalIDs...) == nil
}
