package issuer

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stripe/stripe-go/v85"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/testbed"
)

// withCards returns a state in which the token A has the card ic_1, and the token B has none yet.
func withCards(now time.Time) *state {
	s := newState()
	for _, nonce := range []string{"A", "B"} {
		issued := &events.TokenIssued{TokenRef: events.TokenRef{Nonce: nonce}, Rail: api.RailCard, NotAfter: now}
		s.tokens[nonce] = &token{TokenIssued: issued}
	}
	s.tokens["A"].card, s.cards["ic_1"] = &card{id: "ic_1"}, s.tokens["A"]
	return s
}

func FuzzStripesObjectsAreRefusedOrGiveEventsThatTheLogTakes(f *testing.F) {
	const capture = `{"id":"ipi_1","type":"capture","amount":-700,"currency":"eur","created":1800000000,"card":"ic_1","authorization":"iauth_1"}`
	const approved = `{"id":"iauth_1","approved":true,"status":"closed","amount":700,"currency":"eur","created":1800000000,"card":{"id":"ic_1"},`
	for _, seed := range []string{
		capture, approved + `"merchant_data":{"network_id":"1"},"transactions":[` + capture + `]}`, approved + `"transactions":[null,"ipi_2"]}`,
		strings.Replace(capture, "1800000000", "999999999999", 1), strings.Replace(capture, "-700", "-9223372036854775808", 1),
		strings.Replace(capture, "ipi_1", strings.Repeat("x", ident.MaxLength+1), 1), `{"id":"ic_2","metadata":{"remit_nonce":"B"}}`, `"ipi_1"`, `null`,
	} {
		f.Add([]byte(seed))
	}
	log := testbed.NewLog()
	s := withCards(log.Now)
	f.Fuzz(func(t *testing.T, object []byte) {
		var caused []events.Data
		for _, err := range []error{
			take(t.Context(), object, func(_ context.Context, authorization *stripe.IssuingAuthorization) error {
				caused = append(caused, s.takeOutcome(authorization, log.Now)...)
				for _, transaction := range authorization.Transactions {
					caused = append(caused, s.takeTransaction(transaction)...)
				}
				return nil
			}),
			take(t.Context(), object, func(_ context.Context, transaction *stripe.IssuingTransaction) error {
				caused = append(caused, s.takeTransaction(transaction)...)
				return nil
			}),
			take(t.Context(), object, func(_ context.Context, made *stripe.IssuingCard) error {
				caused = append(caused, s.adopt(made)...)
				return nil
			}),
		} {
			if err != nil && !errors.Is(err, errBadEvent) {
				t.Errorf("the refusal is %#v", err)
			}
		}
		for _, data := range caused {
			_, _, err := events.NewCommit(events.Issuer, events.Hash{}, 0, []events.Event{{Time: log.Now, Data: data}})
			switch data := data.(type) {
			case *events.RailReported:
				err = cmp.Or(err, ident.Require("id", data.SettlementID), payment.CheckAmount("amount", data.AmountMinor))
			case *events.TokenUsed:
				err = cmp.Or(err, ident.Require("id", data.UseID), payment.CheckAmount("amount", data.AmountMinor))
			case *events.CardCreated:
				err = cmp.Or(err, ident.Require("id", data.CardID))
			}
			if err != nil {
				t.Errorf("it causes %+v: %v", data, err)
			}
		}
	})
}
