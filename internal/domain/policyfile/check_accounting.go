package policyfile

import (
	"slices"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// maxCostCentreRules is the largest number of entries under accounting.cost_centres.
//
//remit:limit Policies | count | Entries under cost_centres
const maxCostCentreRules = 10_000

// checkAccounting checks the section accounting.
func (c *checker) checkAccounting() {
	accounting := c.Document.Accounting
	accounts := accounting.Accounts
	for _, account := range [][2]string{
		{"models", accounts.Models}, {"tools", accounts.Tools}, {"purchases", accounts.Purchases}, {"fees", accounts.Fees},
		{"exchange_differences", accounts.ExchangeDifferences}, {"suspense", accounts.Suspense},
		{"accrued", accounts.Accrued}, {"clearing", accounts.Clearing},
	} {
		c.checkAccountingName(fieldPath("accounting.accounts").field(account[0]), account[1])
	}

	const list fieldPath = "accounting.cost_centres"
	rules := accounting.CostCentres
	if len(rules) > maxCostCentreRules {
		c.addf(list, "has more than %d entries", maxCostCentreRules)
		return
	}
	for i, rule := range rules {
		at := list.item(i)
		c.checkAccountingName(at.field("cost_centre"), rule.CostCentre)
		c.checkAccountingName(at.field("tenant"), rule.Tenant)
		c.checkAccountingName(at.field("team"), rule.Team)
		c.checkAccountingName(at.field("agent"), rule.Agent)
		checkReference(c, at.field("tenant"), rule.Tenant, "tenants", c.Tenants)
		if strings.Contains(rule.Agent, "@") {
			c.addf(at.field("agent"), "must be the agent's name without its version")
		}
		if first := slices.IndexFunc(rules[:i], func(earlier policy.CostCentreRule) bool { return earlier.Covers(rule) }); first >= 0 {
			c.addf(at, "is never used, because the entry at %s matches the same calls first", c.position(c.lineOf(list.item(first))))
		}
	}
}

// checkAccountingName checks a name that goes into a journal, or that a rule compares.
func (c *checker) checkAccountingName(at fieldPath, name string) {
	if reason := ident.InvalidReason(name); reason != "" {
		c.rejectf(at, "%s", reason)
	} else if c.isWritten(at) && strings.TrimSpace(name) == "" {
		c.addf(at, "must not be empty")
	}
}
