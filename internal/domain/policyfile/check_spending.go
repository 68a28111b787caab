package policyfile

import (
	"regexp"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

var currencyCode = regexp.MustCompile(`^([A-Z]{3}|USDC)$`)

// checkSpending checks the sections spending and rails.
func (c *checker) checkSpending() {
	if spending := c.Document.Spending; spending != nil {
		unique(c, "spending.currencies", "currency", spending.Currencies, func(currency policy.Currency) string { return currency.Currency })
		each("spending.currencies", spending.Currencies, c.checkCurrency)
		each("spending.other_debits", spending.OtherDebits, c.checkOtherDebit)
	}
	payees := map[string]bool{}
	for _, section := range c.Document.Rails.Sections() {
		c.checkRail(&section, payees)
	}
}

func (c *checker) checkCurrency(at fieldPath, currency *policy.Currency) {
	if !currencyCode.MatchString(currency.Currency) {
		c.addf(at.field("currency"), "must be an ISO 4217 code in capitals, or USDC")
	}
	if currency.ApprovalAboveMinor != nil {
		c.needsDefaultApproval(at.field("approval_above_minor"))
	}
	if share := currency.ToleranceBasisPoints; share != nil && *share > policy.BasisPoints {
		c.addf(at.field("tolerance_basis_points"), "must be at most %d, which is 100%%", policy.BasisPoints)
	}
}

func (c *checker) checkOtherDebit(at fieldPath, rule *policy.OtherDebit) {
	if !rule.HasCondition() {
		c.addf(at, "needs an account, a payee, a payee_name or a text")
	}
	if rule.Tenant != "" {
		checkReference(c, at.field("tenant"), rule.Tenant, "tenants", c.Tenants)
	}
}

// checkRail checks one rail's section. The set payees holds the merchants that earlier sections pay, and gains this
// section's, because a merchant may be on only one rail.
func (c *checker) checkRail(section *policy.RailSection, payees map[string]bool) {
	for _, field := range section.URLs {
		c.checkNodeURL(fieldPath(section.PathOf(field.Path)), field.Text)
	}
	each(fieldPath(section.PathOf("payees")), section.Routes, func(at fieldPath, route *policy.Route) {
		at = at.field("merchant_id")
		checkReference(c, at, route.MerchantID, "merchants", c.merchants)
		if payees[route.MerchantID] {
			c.addf(at, "%q is already a payee, and a merchant has one rail", route.MerchantID)
		}
		payees[route.MerchantID] = true
	})
	for _, field := range section.Errors {
		c.addf(fieldPath(section.PathOf(field.Path)), "%s", field.Text)
	}
}
