package issuer

import (
	"cmp"
	"errors"
	"strings"
	"testing"

	"github.com/stripe/stripe-go/v85"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/testbed"
)

func FuzzStripesObjectsAreRefusedOrGiveValidEvents(f *testing.F) {
	// The token A has a card, and the token B has none yet.
	withCard, withoutCard := payment.NonceOf("A"), payment.NonceOf("B")
	common := `"currency":"eur","created":1800000000,"card":{"id":"` + cardOf(withCard) + `"}`
	capture := `{"id":"ipi_1","type":"capture","amount":-700,` + common + `,"authorization":"iauth_1"}`
	approved := `{"id":"iauth_1","approved":true,"status":"closed","amount":700,` + common + `,`
	for _, seed := range []string{
		capture,
		approved + `"merchant_data":{"network_id":"1"},"transactions":[` + capture + `]}`,
		approved + `"transactions":[null,"ipi_2"]}`,
		strings.Replace(capture, "1800000000", "999999999999", 1),
		strings.Replace(capture, "-700", "-9223372036854775808", 1),
		strings.Replace(capture, "ipi_1", strings.Repeat("x", ident.MaxLength+1), 1),
		`{"id":"ic_2","metadata":{"remit_nonce":"` + withoutCard + `"}}`,
		`"ipi_1"`,
		`null`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, object []byte) {
		for _, eventType := range []stripe.EventType{
			stripe.EventTypeIssuingAuthorizationUpdated, stripe.EventTypeIssuingTransactionCreated, stripe.EventTypeIssuingCardCreated,
		} {
			fx := newFixture(t)
			purchase := api.Purchase{MerchantID: "card-shop", AmountCeilingMinor: 1000, Currency: "EUR", MaxUses: 1}
			fx.buy("A", purchase)
			fx.buy("B", purchase)
			testbed.Must(fx.getCard(withCard))

			// The fixture's log panics at an event that cannot be committed.
			_, err := fx.webhook(eventType, object)
			if problem, ok := errors.AsType[*api.Problem](err); err != nil && (!ok || problem.Code != api.CodeMalformed) {
				t.Errorf("%s is refused with %#v", eventType, err)
			}
			for _, data := range recorded[events.Data](fx, 0) {
				if err := checkIDAndAmount(data); err != nil {
					t.Errorf("%s causes %+v: %v", eventType, data, err)
				}
			}
		}
	})
}

func checkIDAndAmount(data events.Data) error {
	switch data := data.(type) {
	case *events.RailReported:
		return cmp.Or(ident.Require("id", data.SettlementID), payment.CheckAmount("amount", data.AmountMinor))
	case *events.TokenUsed:
		return cmp.Or(ident.Require("id", data.UseID), payment.CheckAmount("amount", data.AmountMinor))
	case *events.CardCreated:
		return ident.Require("id", data.CardID)
	default:
		return nil
	}
}
