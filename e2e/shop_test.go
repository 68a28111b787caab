package e2e

import (
	"cmp"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/internal/testbed"
)

const (
	networkID, otherNetworkID = "1234567890", "999"
	payeeIBAN, otherIBAN      = "DE89370400440532013000", "GB82WEST12345698765432"
	payTo, otherPayTo         = "0x209693Bc6afc0C5328bA36FaF03C514EF312287C", "0x00000000000000000000000000000000000000aa"
)

const shopPolicy = `
version: 1
tenants: [{tenant_id: acme}, {tenant_id: globex}]
roles: [{name: buyer, scopes: [spend:request]}]
approvers: [{user: ann}]
approval_policies: [{name: default, approvers: [ann]}]
merchants:
  - {merchant_id: direct, category: office}
  - {merchant_id: other, category: office}
  - {merchant_id: card, category: travel}
  - {merchant_id: bank, category: freight}
  - {merchant_id: x402, category: data}
spending:
  issuer: acme-payments
  max_token_ttl: 15m
  currencies: [{currency: EUR}, {currency: JPY}, {currency: KWD}, {currency: USDC}, {currency: GBP, approval_above_minor: 500, max_per_tenant_day_minor: 2000}]
rails:
  direct: {settlement_deadline: 99h}
  card:
    {credential: stripe, webhook_credential: hook, cardholder: ` + fakes.StripeCardholder + `, settlement_deadline: 99h,
     payees: [{merchant_id: card, network_ids: ["` + networkID + `"]}]}
  bank:
    {debtor: {name: Acme, iban: ` + fakes.BankAccount + `}, settlement_deadline: 99h, payees: [{merchant_id: bank, name: Freight & Co, iban: ` + payeeIBAN + `}]}
  x402:
    {network: "` + fakes.ChainNetwork + `", credential: wallet, rpc_url: RPC, settlement_deadline: 99h, payees: [{merchant_id: x402, pay_to: "` + payTo + `"}]}
`

// shop is a world with a buying agent, a merchant who redeems, and a fake of each rail.
type shop struct {
	*world
	stripe          *fakes.Stripe
	chain           *fakes.Chain
	bank            fakes.Bank
	policy          string
	buyer, merchant *api.NewKey
	serial          atomic.Int64
}

func startShop(t *testing.T, env ...string) *shop {
	t.Parallel()
	s := &shop{stripe: fakes.NewStripe(), chain: fakes.NewChain()}
	t.Cleanup(s.stripe.Close)
	t.Cleanup(s.chain.Close)
	s.world = stopped(t, append([]string{
		"REMIT_STRIPE_API_URL=" + s.stripe.URL, "REMIT_SECRET_STRIPE=" + fakes.StripeKey, "REMIT_SECRET_HOOK=" + fakes.StripeWebhookSecret,
		"REMIT_SECRET_WALLET=" + fakes.WalletKey, "REMIT_CHAIN_POLL=100ms",
	}, env...)...)
	s.restart()
	s.stripe.Webhook = func() string { return s.URL + "/stripe/webhook" }
	s.policy = shopPolicy
	s.change("RPC", s.chain.URL)
	s.buyer = s.key(api.Grant{Tenant: "acme", Role: "buyer", Agent: "buyer@1"})
	s.merchant = s.key(api.Grant{Scopes: []string{"rail:redeem"}, MerchantIDs: []string{"direct", "other"}})
	return s
}

func (s *shop) change(old, replacement string) {
	s.policy = strings.ReplaceAll(s.policy, old, replacement)
	s.apply(s.policy)
}

func (s *shop) newID(prefix string) string { return fmt.Sprint(prefix, "-", s.serial.Add(1)) }

// errand is a task of the buyer's.
type errand struct {
	*shop
	id, currency string
}

func (s *shop) open(currency string, budget int64, changes ...func(*api.TaskRequest)) errand {
	request := api.TaskRequest{TaskID: s.newID("task"), Tenant: "acme", Spenders: []string{"agent:buyer"}, Currency: currency, BudgetMinor: budget}
	for _, change := range changes {
		change(&request)
	}
	must(s.root().OpenTask(s.t.Context(), request))
	return errand{s, request.TaskID, currency}
}

func (e errand) request(merchant string, ceiling int64, changes ...func(*api.SpendRequest)) api.SpendRequest {
	request := api.SpendRequest{IntentID: e.newID("buy"), RunID: "run", TaskID: e.id, MerchantID: merchant, AmountCeilingMinor: ceiling, Currency: e.currency}
	for _, change := range changes {
		change(&request)
	}
	return request
}

func lasting(ttl string) func(*api.SpendRequest) { return func(r *api.SpendRequest) { r.TTL = ttl } }

func usable(times int64) func(*api.SpendRequest) {
	return func(r *api.SpendRequest) { r.MaxUses = &times }
}

// ask returns the reason of a decision, or "allow".
func (e errand) ask(merchant string, ceiling int64, changes ...func(*api.SpendRequest)) string {
	return verdict(must(e.as(e.buyer).RequestToken(e.t.Context(), e.request(merchant, ceiling, changes...))))
}

func verdict(decision *api.Decision) string {
	return cmp.Or(string(decision.Reason), string(decision.Decision))
}

func (e errand) token(merchant string, ceiling int64, changes ...func(*api.SpendRequest)) *api.Decision {
	return must(e.as(e.buyer).Spend(e.t.Context(), e.request(merchant, ceiling, changes...)))
}

// result returns the reason of a redemption, or "accepted".
func result(redemption *api.Redemption) string {
	return cmp.Or(string(redemption.Reason), string(redemption.Result))
}

func (e errand) redeem(token *api.Decision, amount int64, useID string) *api.Redemption {
	return must(e.as(e.merchant).Redeem(e.t.Context(), api.RedemptionRequest{
		Token: token.Token, MerchantID: "direct", AmountMinor: amount, Currency: e.currency, UseID: useID,
	}))
}

// used returns the nonce of a token that has been redeemed.
func (e errand) used(ceiling, amount int64) string {
	token := e.token("direct", ceiling)
	equal(e.t, "a redemption", result(e.redeem(token, amount, "order")), "accepted")
	return token.Nonce
}

// post returns the counts of imported, duplicates, matched and exceptions.
func (e errand) post(records ...api.Settlement) string {
	for i := range records {
		records[i].SettlementID, records[i].Currency = cmp.Or(records[i].SettlementID, e.newID("s")), cmp.Or(records[i].Currency, e.currency)
	}
	return counts(must(e.root().Reconcile(e.t.Context(), api.Settlements{Rail: api.RailDirect, Records: records})))
}

func counts(r *api.Reconciled) string {
	return fmt.Sprint(r.Imported, r.Duplicates, r.Matched, r.Exceptions)
}

func (s *shop) importFile(file string) string {
	return counts(must(s.root().Import(s.t.Context(), strings.NewReader(file), client.ImportOptions{})))
}

// standing is the task's status, and what it holds and has spent.
func (e errand) standing() string {
	task := must(e.root().Task(e.t.Context(), "", e.id))
	return fmt.Sprint(task.Status, " ", task.HeldMinor, task.SpentMinor)
}

func (e errand) stands(want string) {
	e.t.Helper()
	equal(e.t, e.id, e.standing(), want)
}

func (e errand) comesTo(want string) {
	e.t.Helper()
	var last string
	defer func() { equal(e.t, e.id, last, want) }()
	testbed.Eventually(e.t, e.id+" is "+want, func() bool { last = e.standing(); return last == want })
}

func (e errand) exceptions() []api.Exception {
	return must(e.root().Exceptions(e.t.Context(), client.Filter{TaskID: e.id, Status: "open"}, client.Page{})).Items
}

// kinds joins those of the task's open exceptions.
func (e errand) kinds() string {
	var kinds []string
	for _, exception := range e.exceptions() {
		kinds = append(kinds, string(exception.Kind))
	}
	return strings.Join(kinds, " ")
}

// agreesWithClickHouse holds each token, as the issuer has it, against the view.
func (s *shop) agreesWithClickHouse() {
	s.t.Helper()
	var want []string
	for _, p := range must(s.root().Tokens(s.t.Context(), client.Filter{}, client.Page{Limit: 1000})).Items {
		want = append(want, fmt.Sprintf("%s,%s,%d,%d,%d", p.Nonce, p.Status, p.Uses, p.HeldMinor, p.SpentMinor))
	}
	got := s.sql("SELECT nonce, status, uses, held_minor, spent_minor FROM payments")
	equal(s.t, "rows of payments", len(strings.Fields(got)), len(want))
	contains(s.t, got, want...)
}
