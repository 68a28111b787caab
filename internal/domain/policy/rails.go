package policy

import (
	"cmp"
	"fmt"
	"time"

	"github.com/remit-gateway/remit/api"
)

// Rails says how each merchant is paid. Budgets and approvals are the same on every rail.
type Rails struct {
	// Redemption of tokens at Remit, for every merchant that is not a payee of another rail.
	Direct *DirectRail `json:"direct,omitzero"`
	// Virtual cards from Stripe Issuing, one for each token.
	Card *CardRail `json:"card,omitzero"`
	// Credit transfers, which Remit exports as pain.001 files for your bank.
	Bank *BankRail `json:"bank,omitzero"`
	// Payments in USDC that answer HTTP 402 challenges.
	X402 *X402Rail `json:"x402,omitzero"`
}

// Sections returns a RailSection for every rail, including the rails that the policy does not configure.
//
// To give a new rail its policy fields, add it to Rails and to this list, and write its type and its section method in
// a file rail_<name>.go.
func (r *Rails) Sections() []RailSection {
	r = cmp.Or(r, new(Rails))
	return []RailSection{
		r.Direct.section(),
		r.Card.section(),
		r.Bank.section(),
		r.X402.section(),
	}
}

// RailSection describes one rail's part of a policy in terms that are the same for all rails, so that the code which
// routes payments, lists bindings and checks a policy file does not have to know any rail.
type RailSection struct {
	Rail api.Rail
	// SettlementDeadline is the deadline that the policy states, or else the rail's default.
	SettlementDeadline time.Duration
	// Routes has one entry for each of the section's payees, in the same order.
	Routes []Route
	// Credentials holds the fields that name a secret, and URLs the fields that hold a node's address.
	Credentials, URLs []RailField
	// Errors holds the fields that make the policy invalid, and Warnings those that are valid but cannot work.
	// The Text of each is the message for the operator.
	Errors, Warnings []RailField

	bindings Bindings
}

// RailField is a field of a rail's section, with its value or a message about it.
type RailField struct {
	// Path is relative to the section, as in payees[0].pay_to.
	Path string
	Text string
}

// PathOf returns the path of one of the section's fields from the top of the policy.
func (s *RailSection) PathOf(field string) string { return fmt.Sprintf("rails.%s.%s", s.Rail, field) }

// Bindings returns the bindings that the section needs, in no fixed order.
func (s *RailSection) Bindings() []api.Binding { return s.bindings }

// setDeadline replaces the rail's default deadline with the policy's, if the policy states one.
func (s *RailSection) setDeadline(stated Duration) {
	s.SettlementDeadline = cmp.Or(time.Duration(stated), s.SettlementDeadline)
}

// Route is how one merchant is paid.
type Route struct {
	MerchantID string
	Rail       api.Rail
	// Accounts identifies the merchant on that rail: its card network ids, its IBAN, or its address on a chain.
	Accounts []string
	// Name is the name of the account's holder, on rails that need one.
	Name string
}

// IsSingleUse reports whether a token pays only once on the route's rail, because its nonce is the payment's reference.
func (r Route) IsSingleUse() bool { return r.Rail == api.RailBank || r.Rail == api.RailX402 }

// RailNames lists all rails.
func RailNames() []api.Rail {
	var names []api.Rail
	for _, section := range new(Rails).Sections() {
		names = append(names, section.Rail)
	}
	return names
}

// railIndex holds what each payment looks up in the policy's rails.
type railIndex struct {
	routes map[string]Route // by merchant id
	// deadlines is not a map, because even the empty policy has entries. A snapshot's fingerprint covers a service's
	// empty state, which must therefore encode to the same bytes every time.
	deadlines []railDeadline
}

type railDeadline struct {
	rail     api.Rail
	deadline time.Duration
}

func (r *Rails) index() railIndex {
	index := railIndex{routes: map[string]Route{}}
	for _, section := range r.Sections() {
		index.deadlines = append(index.deadlines, railDeadline{section.Rail, section.SettlementDeadline})
		for _, route := range section.Routes {
			index.routes[route.MerchantID] = route
		}
	}
	return index
}

// Route returns how a merchant is paid. A merchant that is not a payee of any rail uses the direct rail.
func (p *Policy) Route(merchantID string) Route {
	if route, listed := p.rails.routes[merchantID]; listed {
		return route
	}
	return Route{MerchantID: merchantID, Rail: api.RailDirect}
}

// SettlementDeadline returns how long reconciliation waits for the charge of a use before it reports it as missing.
func (p *Policy) SettlementDeadline(rail api.Rail) time.Duration {
	for _, entry := range p.rails.deadlines {
		if entry.rail == rail {
			return entry.deadline
		}
	}
	return 0
}
