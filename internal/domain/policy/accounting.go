package policy

import (
	"cmp"
	"slices"
)

// Accounting gives the journal of a closed month its accounts and cost centres. A journal keeps those that were in
// force when its month was closed.
type Accounting struct {
	// The names or numbers of the accounts in your accounting system.
	Accounts Accounts `json:"accounts,omitzero"`
	// The cost centres of model and tool calls, and of purchases whose task has none. The first entry that matches is
	// used. Without one, the cost centre is the key's team, or else its tenant.
	CostCentres []CostCentreRule `json:"cost_centres,omitempty"`
}

// Accounts names the accounts of a journal.
type Accounts struct {
	// The account that model calls are debited to. The default is Model costs.
	Models string `json:"models,omitempty"`
	// The account that tool calls are debited to. The default is Tool costs.
	Tools string `json:"tools,omitempty"`
	// The account that a purchase is debited to if its task has no account_code. The default is Purchases.
	Purchases string `json:"purchases,omitempty"`
	// The account that the fees of banks and processors are debited to. The default is Payment fees.
	Fees string `json:"fees,omitempty"`
	// The account that exchange differences are debited to. The default is Exchange differences.
	ExchangeDifferences string `json:"exchange_differences,omitempty"`
	// The account that a charge without a spend token is debited to. The default is Suspense.
	Suspense string `json:"suspense,omitempty"`
	// The account that model and tool calls are credited to, until their providers' bills arrive. The default is
	// Accrued usage.
	Accrued string `json:"accrued,omitempty"`
	// The account that payments are credited to. The default is Payments clearing.
	Clearing string `json:"clearing,omitempty"`
}

// CostCentreRule gives a cost centre to the calls that match all of its other fields.
type CostCentreRule struct {
	// The cost centre's name or number in your accounting system.
	CostCentre string `json:"cost_centre"`
	// The tenant of the call. If left out, any tenant matches.
	Tenant string `json:"tenant,omitempty"`
	// The team of the call's key. If left out, any team matches.
	Team string `json:"team,omitempty"`
	// The name of the agent, without its version. If left out, any agent matches.
	Agent string `json:"agent,omitempty"`
}

// OrDefaults returns the accounts with the default name for each one that is left out.
func (a Accounts) OrDefaults() Accounts {
	return Accounts{
		Models:              cmp.Or(a.Models, "Model costs"),
		Tools:               cmp.Or(a.Tools, "Tool costs"),
		Purchases:           cmp.Or(a.Purchases, "Purchases"),
		Fees:                cmp.Or(a.Fees, "Payment fees"),
		ExchangeDifferences: cmp.Or(a.ExchangeDifferences, "Exchange differences"),
		Suspense:            cmp.Or(a.Suspense, "Suspense"),
		Accrued:             cmp.Or(a.Accrued, "Accrued usage"),
		Clearing:            cmp.Or(a.Clearing, "Payments clearing"),
	}
}

// CostCentreOf returns the cost centre of a call.
func (a *Accounting) CostCentreOf(tenant, team, agent string) string {
	call := CostCentreRule{Tenant: tenant, Team: team, Agent: agent}
	if at := slices.IndexFunc(a.CostCentres, func(rule CostCentreRule) bool { return rule.Covers(call) }); at >= 0 {
		return a.CostCentres[at].CostCentre
	}
	return cmp.Or(team, tenant)
}

// Covers reports whether the rule matches every call that another rule matches.
func (r CostCentreRule) Covers(other CostCentreRule) bool {
	return (r.Tenant == "" || r.Tenant == other.Tenant) &&
		(r.Team == "" || r.Team == other.Team) &&
		(r.Agent == "" || r.Agent == other.Agent)
}
