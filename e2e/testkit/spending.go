package testkit

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/internal/testbed"
)

// The payee's account on the card, bank and x402 rails, each beside an account that the policy does not know.
const (
	NetworkID, OtherNetworkID = "1234567890", "999"
	PayeeIBAN, OtherIBAN      = "DE89370400440532013000", "BE68539007547034"
	PayTo, OtherPayTo         = "0x209693Bc6afc0C5328bA36FaF03C514EF312287C", "0x00000000000000000000000000000000000000aa"
)

// spendingPolicy has a merchant on each rail, named after the rail. RPC stands for the fake chain's URL.
const spendingPolicy = `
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
     payees: [{merchant_id: card, network_ids: ["` + NetworkID + `"]}]}
  bank:
    {debtor: {name: Acme, iban: ` + fakes.BankAccount + `}, settlement_deadline: 99h, payees: [{merchant_id: bank, name: Freight & Co, iban: ` + PayeeIBAN + `}]}
  x402:
    {network: "` + fakes.ChainNetwork + `", credential: wallet, rpc_url: RPC, settlement_deadline: 99h, payees: [{merchant_id: x402, pay_to: "` + PayTo + `"}]}
`

// SpendingFixture is a server with an agent that buys, a merchant that redeems tokens, and a fake of each rail.
type SpendingFixture struct {
	*Server
	Stripe          *fakes.Stripe
	Chain           *fakes.Chain
	Bank            fakes.Bank
	Policy          string
	Buyer, Merchant *api.NewKey
	// LastID numbers the tasks, intents and settlements that the fixture makes.
	LastID atomic.Int64
}

// StartSpending starts the fixture. It marks the test as parallel.
func StartSpending(t *testing.T, env ...string) *SpendingFixture {
	t.Parallel()
	f := &SpendingFixture{Stripe: fakes.NewStripe(), Chain: fakes.NewChain()}
	t.Cleanup(f.Stripe.Close)
	t.Cleanup(f.Chain.Close)
	f.Server = NewServer(t, append([]string{
		"REMIT_STRIPE_API_URL=" + f.Stripe.URL, "REMIT_SECRET_STRIPE=" + fakes.StripeKey, "REMIT_SECRET_HOOK=" + fakes.StripeWebhookSecret,
		"REMIT_SECRET_WALLET=" + fakes.WalletKey, "REMIT_CHAIN_POLL=100ms",
	}, env...)...)
	f.Restart()
	f.Stripe.Webhook = func() string { return f.URL + "/stripe/webhook" }
	f.Policy = spendingPolicy
	f.EditPolicy("RPC", f.Chain.URL)
	f.Buyer = f.CreateKey(api.Grant{Tenant: "acme", Role: "buyer", Agent: "buyer@1"})
	f.Merchant = f.CreateKey(api.Grant{Scopes: []string{"rail:redeem"}, MerchantIDs: []string{"direct", "other"}})
	return f
}

// EditPolicy replaces text throughout the policy, and applies it.
func (f *SpendingFixture) EditPolicy(old, replacement string) {
	f.Policy = strings.ReplaceAll(f.Policy, old, replacement)
	f.Apply(f.Policy)
}

// NewID returns an id that this fixture has not used.
func (f *SpendingFixture) NewID(prefix string) string {
	return fmt.Sprint(prefix, "-", f.LastID.Add(1))
}

// ImportCounts returns how many records were imported, were duplicates, were matched and raised exceptions, joined by
// spaces.
func ImportCounts(r *api.Reconciled) string {
	return fmt.Sprint(r.Imported, r.Duplicates, r.Matched, r.Exceptions)
}

// ImportFile imports a statement, and returns the ImportCounts.
func (f *SpendingFixture) ImportFile(file string) string {
	return ImportCounts(testbed.Must(f.Root().Import(f.T.Context(), strings.NewReader(file), client.ImportOptions{})))
}

// Swipe has the fake Stripe authorize a purchase at the card's own merchant. See fakes.Swipe for overrule.
func (f *SpendingFixture) Swipe(card *api.Card, amount int64, overrule string) (id string, approved bool) {
	return f.Stripe.Authorize(fakes.Swipe{Number: card.Number, NetworkID: NetworkID, Amount: amount, Overrule: overrule}, false)
}
