package bank

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/sepa"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
)

// checkRemittance returns an *api.Problem unless a text can go into a pain.001 file.
func checkRemittance(text string) error {
	hasControl := strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) })
	if hasControl || utf8.RuneCountInString(text) > sepa.MaxRemittance {
		return api.CodeInvalid.Problemf("remittance must be one line of at most %d characters", sepa.MaxRemittance)
	}
	if err := sepa.CheckText(text, sepa.MaxRemittance); err != nil {
		return api.CodeInvalid.Problemf("remittance %v", err)
	}
	return nil
}

// attemptOf returns the attempt to transfer an amount with a token. Both accounts come from the policy, and never from
// the agent.
func attemptOf(view rail.View, token *rail.Token, holder *catalog.Key, amountMinor int64) *rail.Attempt {
	attempt := &rail.Attempt{Nonce: token.Nonce, Holder: holder, Use: events.Use{
		Rail:        api.RailBank,
		UseID:       useID,
		KeyID:       holder.KeyID,
		MerchantID:  token.MerchantID,
		AmountMinor: amountMinor,
		Currency:    token.Currency,
	}}
	current := view.Registry().Policy
	route := current.Route(token.MerchantID)
	switch {
	case stateOf(view).transfers[token.Nonce] != nil:
		// The token has made its transfer, so this is a retry or will be refused, whatever the policy now says.
	case route.Rail != api.RailBank:
		attempt.Objection = api.ReasonWrongRail
	case token.Currency == money.USDC:
		attempt.Objection = api.ReasonCurrencyMismatch
	case current.Rails.Bank.Obstacle(token.MerchantID, token.Currency) != "":
		attempt.Objection = api.ReasonWrongRail
	default:
		debtor := current.Rails.Bank.Debtor
		attempt.Payer = events.Account{ID: string(debtor.IBAN), Name: debtor.Name}
		attempt.Payee = events.Account{ID: route.Accounts[0], Name: route.Name}
	}
	return attempt
}
