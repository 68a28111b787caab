package policyfile

import (
	"regexp"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

var (
	currencyCode = regexp.MustCompile(`^([A-Z]{3}|USDC)$`)
	chainNetwork = regexp.MustCompile(`^eip155:\d+$`)
	chainAddress = regexp.MustCompile(`^0x[0-9a-fA-F]{40}$`)
)

func (c *checker) checkSpending() {
	if spending := c.Document.Spending; spending != nil {
		unique(c, "spending.currencies", "currency", spending.Currencies, func(currency policy.Currency) string { return currency.Currency })
		each("spending.currencies", spending.Currencies, func(at place, currency *policy.Currency) {
			if !currencyCode.MatchString(currency.Currency) {
				c.addf(at.field("currency"), "must be an ISO 4217 code in capitals, or USDC")
			}
			if currency.ApprovalAboveMinor != nil {
				c.needsDefaultApproval(at.field("approval_above_minor"))
			}
		})
	}
	if rails := c.Document.Rails; rails != nil {
		c.checkRails(rails)
	}
}

func (c *checker) checkRails(rails *policy.Rails) {
	paid := map[string]bool{}
	checkPayee := func(at place, merchantID string) {
		at = at.field("merchant_id")
		refers(c, at, merchantID, "merchants", c.merchants)
		if paid[merchantID] {
			c.addf(at, "%q is already a payee, and a merchant has one rail", merchantID)
		}
		paid[merchantID] = true
	}
	if card := rails.Card; card != nil {
		each("rails.card.payees", card.Payees, func(at place, payee *policy.CardPayee) { checkPayee(at, payee.MerchantID) })
	}
	if bank := rails.Bank; bank != nil {
		each("rails.bank.payees", bank.Payees, func(at place, payee *policy.BankPayee) { checkPayee(at, payee.MerchantID) })
	}
	if x402 := rails.X402; x402 != nil {
		c.checkURL("rails.x402.rpc_url", x402.RPCURL)
		if !chainNetwork.MatchString(x402.Network) {
			c.addf("rails.x402.network", "must be eip155: and a chain id, such as eip155:8453")
		}
		each("rails.x402.payees", x402.Payees, func(at place, payee *policy.X402Payee) {
			checkPayee(at, payee.MerchantID)
			if !chainAddress.MatchString(payee.PayTo) {
				c.addf(at.field("pay_to"), "must be 0x and 40 hex digits")
			}
		})
	}
}
