package issuer

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/stripe/stripe-go/v85"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/money"
)

const (
	// cardLane is the outbox's lane of cards to cancel.
	cardLane = "stripe"
	// nonceField is the key in a card's metadata.
	nonceField = "remit_nonce"
)

// offerCard returns the refusal of a token that could not be used on a card just now, or else the id of the one that it has.
func (s *state) offerCard(keyID, nonce string, now time.Time) (_ []events.Data, result outcome, cardID string, err error) {
	t, holder, err := s.held(keyID, nonce, now)
	if err != nil {
		return nil, result, "", err
	}
	a := &attempt{token: t, holder: holder, Use: events.Use{Rail: api.RailCard, KeyID: keyID, MerchantID: t.MerchantID, Currency: t.Currency}}
	if s.Policy.Route(t.MerchantID).Rail != api.RailCard {
		a.objection = api.ReasonWrongRail
	} else if t.Currency == money.USDC {
		a.objection = api.ReasonCurrencyMismatch
	}
	refused, result, err := s.use(a, now)
	if t.card != nil && refused == nil {
		cardID = t.card.id
	}
	return refused, result, cardID, err
}

// canBeRecorded reports whether the log can take what is read of one of Stripe's objects.
func canBeRecorded(object any) bool {
	fit := func(id string, created int64, more ...string) bool {
		const year2200 = 7_258_118_400
		return cmp.Or(ident.Require("id", id), ident.Check("id", more...)) == nil && created >= 0 && created <= year2200
	}
	switch o := object.(type) {
	case *stripe.IssuingCard:
		return o != nil && fit(o.ID, o.Created)
	case *stripe.IssuingTransaction:
		return o != nil && fit(o.ID, o.Created, string(o.Currency), networkID(o.MerchantData), cmp.Or(o.Authorization, new(stripe.IssuingAuthorization)).ID)
	case *stripe.IssuingAuthorization:
		return o != nil && !slices.ContainsFunc(o.Transactions, func(each *stripe.IssuingTransaction) bool { return !canBeRecorded(each) }) &&
			fit(o.ID, o.Created, string(o.Currency), networkID(o.MerchantData), string(cmp.Or(o.PendingRequest, new(stripe.IssuingAuthorizationPendingRequest)).Currency))
	default:
		return false
	}
}

// adopt records a card that was made for a token, unless that has one.
func (s *state) adopt(made *stripe.IssuingCard) []events.Data {
	if t := s.tokens[made.Metadata[nonceField]]; t != nil && t.Rail == api.RailCard && t.card == nil && s.cards[made.ID] == nil {
		return []events.Data{&events.CardCreated{TokenRef: t.TokenRef, CardID: made.ID}}
	}
	return nil
}

// attemptOnCard has no token for a card that Remit has not made. Its merchant is the token's only under a network id that the policy lists.
func (s *state) attemptOnCard(asked *stripe.IssuingAuthorization, amount int64, currency stripe.Currency) *attempt {
	a := &attempt{token: s.cards[cmp.Or(asked.Card, new(stripe.IssuingCard)).ID], Use: events.Use{
		Rail: api.RailCard, UseID: asked.ID, AmountMinor: min(max(amount, 0), api.MaxMinor), Currency: strings.ToUpper(string(currency)),
		Payee: events.Account{ID: networkID(asked.MerchantData)},
	}}
	if a.token != nil && slices.Contains(s.Policy.Route(a.token.MerchantID).Accounts, a.Payee.ID) {
		a.MerchantID = a.token.MerchantID
	}
	return a
}

func networkID(merchant *stripe.IssuingAuthorizationMerchantData) string {
	return cmp.Or(merchant, new(stripe.IssuingAuthorizationMerchantData)).NetworkID
}

// takeOutcome brings a token in line with what has become of an authorization. Remit's answer is not the outcome: Stripe can
// decline what Remit approved, and Stripe or the network can approve without it. That is a use all the same, since it can be charged.
func (s *state) takeOutcome(authorization *stripe.IssuingAuthorization, now time.Time) []events.Data {
	a := s.attemptOnCard(authorization, authorization.Amount, authorization.Currency)
	captured := len(authorization.Transactions) > 0
	over := authorization.Status == stripe.IssuingAuthorizationStatusClosed || authorization.Status == stripe.IssuingAuthorizationStatusReversed
	void := over && !captured && (!authorization.Approved || authorization.Status == stripe.IssuingAuthorizationStatusReversed)
	switch {
	case a.token == nil:
		return nil
	case a.token.find(a.UseID) != nil && (void || (over && captured)):
		return a.token.end(a.UseID, void)
	case a.token.find(a.UseID) != nil || !authorization.Approved || void || a.AmountMinor == 0:
		return nil
	}
	forced := s.used(a, now)
	if forced.Objection = s.objection(a, time.Unix(authorization.Created, 0)); over && captured {
		return []events.Data{forced, &events.UseEnded{TokenRef: forced.TokenRef, UseID: forced.UseID}}
	}
	return []events.Data{forced}
}

// takeTransaction reports a capture or a refund. A refund's authorization may be an unrelated one, so only its card counts.
func (s *state) takeTransaction(transaction *stripe.IssuingTransaction) []events.Data {
	record := events.Record{Payee: networkID(transaction.MerchantData), Settlement: api.Settlement{
		SettlementID: transaction.ID, Type: api.Charge, AmountMinor: min(max(transaction.Amount, -transaction.Amount, 0), api.MaxMinor),
		Currency: strings.ToUpper(string(transaction.Currency)), ChargedAt: time.Unix(transaction.Created, 0).UTC(),
	}}
	if t := s.cards[cmp.Or(transaction.Card, new(stripe.IssuingCard)).ID]; t != nil {
		record.Nonce = t.Nonce
	}
	switch {
	case transaction.Amount > 0:
		record.Type = api.Refund
	case transaction.Type == stripe.IssuingTransactionTypeRefund:
		record.Reverses = true
	case transaction.Authorization != nil:
		record.UseID = transaction.Authorization.ID
	}
	return s.report(api.RailCard, record)
}

// isNews reports whether a transaction captures an authorization of one of Remit's cards that Remit has not heard of.
func (s *state) isNews(transaction *stripe.IssuingTransaction) bool {
	t := s.cards[cmp.Or(transaction.Card, new(stripe.IssuingCard)).ID]
	return t != nil && transaction.Type == stripe.IssuingTransactionTypeCapture && transaction.Authorization != nil &&
		t.find(transaction.Authorization.ID) == nil && !s.reports.seen[transaction.ID]
}

// pollOverlap is how far before the last poll the next one starts, since Stripe lists by the time of creation.
const pollOverlap = 6 * time.Hour

// pollFrom returns from when transactions and authorizations are to be listed, or zero times before the first card.
func (s *state) pollFrom() (transactions, authorizations time.Time) {
	last, begun := s.reports.cursors[stripeSource]
	if !begun {
		return transactions, authorizations
	}
	transactions = time.Unix(last.at, 0).Add(-pollOverlap)
	authorizations = transactions
	for t := range s.lapsing {
		if t.Rail == api.RailCard && !t.Closed && t.NotBefore.Before(authorizations) {
			authorizations = t.NotBefore.Add(-time.Minute)
		}
	}
	return transactions, authorizations
}
