package issuer

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"github.com/stripe/stripe-go/v85"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/eventlog/snapshot"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/service"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/issuer/internal/bank"
	"github.com/remit-gateway/remit/services/issuer/internal/card"
	"github.com/remit-gateway/remit/services/issuer/internal/direct"
	"github.com/remit-gateway/remit/services/issuer/internal/rail"
	"github.com/remit-gateway/remit/services/issuer/internal/x402"
)

// The policy of the tests has one merchant on each rail, named after it.
const (
	merchantIBAN    = "DE89370400440532013000"
	merchantAddress = "0x209693Bc6afc0C5328bA36FaF03C514EF312287C"
	merchantNetwork = "1234567890"
	chainNetwork    = "eip155:8453"

	testPolicy = `
version: 1
tenants: [{tenant_id: acme}, {tenant_id: globex}]
merchants:
  - {merchant_id: direct-shop, category: office}
  - {merchant_id: card-shop, category: travel}
  - {merchant_id: bank-shop, category: freight}
  - {merchant_id: x402-shop, category: data}
spending: {issuer: test, max_token_ttl: 15m, currencies: [{currency: EUR}, {currency: USDC}]}
rails:
  card:
    credential: stripe
    webhook_credential: stripe_webhook
    cardholder: ich_1
    payees: [{merchant_id: card-shop, network_ids: ["` + merchantNetwork + `"]}]
  bank:
    debtor: {name: Acme, iban: NL91ABNA0417164300}
    payees: [{merchant_id: bank-shop, name: Freight, iban: ` + merchantIBAN + `}]
  x402:
    network: "` + chainNetwork + `"
    credential: wallet
    rpc_url: http://127.0.0.1:1
    payees: [{merchant_id: x402-shop, pay_to: "` + merchantAddress + `"}]
`
)

var (
	testSecrets = map[string]string{
		"REMIT_SECRET_STRIPE":         "sk_test_1",
		"REMIT_SECRET_STRIPE_WEBHOOK": "whsec_1",
		"REMIT_SECRET_WALLET":         strings.Repeat("11", 32),
	}
	testSigningKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	testTask       = events.TaskRef{Tenant: "acme", TaskID: "task"}
)

// fixture runs the issuer's state and the handlers of its rails on a log in memory, with a clock that the test moves.
// It stands in for the runner, and for the other services, whose events the test appends.
//
// The keys agent and helper are spenders of the task, merchant redeems for every merchant, and operator oversees all
// tenants. The key outsider has the scopes of both an agent and a merchant, in another tenant.
type fixture struct {
	t     *testing.T
	log   *testbed.Log
	state *state
	host  *rail.Host
	// agent and merchant are the ids of the keys with which requests are made.
	agent, merchant string
	// commitsFail makes every commit of the issuer fail.
	commitsFail bool
	snapshots   *snapshot.File
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, log: testbed.NewLog(), state: newState(), agent: "agent", merchant: "merchant"}
	f.host = &rail.Host{
		Runner:   f,
		Settings: Settings{RefusalsPerSecond: 10, NotesLifetime: time.Hour},
		Digester: keyring.NewDigester(keyring.History{{1}}),
		Getenv:   func(variable string) string { return testSecrets[variable] },
		Refusals: service.NewRefusalAllowance(10),
	}
	var merchants []string
	for _, name := range policy.RailNames() {
		merchants = append(merchants, string(name)+"-shop")
	}
	f.fold(f.log.Apply(testPolicy))
	f.fold(f.log.CreateKey("agent", api.Grant{Tenant: "acme", Scopes: []string{scope.SpendRequest}}))
	f.fold(f.log.CreateKey("helper", api.Grant{Tenant: "acme", Scopes: []string{scope.SpendRequest}}))
	f.fold(f.log.CreateKey("merchant", api.Grant{Tenant: "acme", Scopes: []string{scope.RailRedeem}, MerchantIDs: merchants}))
	f.fold(f.log.CreateKey("operator", api.Grant{Scopes: []string{scope.AdminTasks, scope.AdminReconcile}}))
	f.fold(f.log.CreateKey("outsider", api.Grant{
		Tenant: "globex", Scopes: []string{scope.SpendRequest, scope.RailRedeem}, MerchantIDs: merchants,
	}))
	public := base64.RawURLEncoding.EncodeToString(testSigningKey[ed25519.SeedSize:])
	f.append(events.Authorization, &events.SigningKeyCreated{KeyID: "signing", PublicKey: public})
	f.openTask(time.Time{})
	return f
}

// The methods of rail.Runner.

func (f *fixture) CatchUp(context.Context) error                    { return nil }
func (f *fixture) Now() time.Time                                   { return f.log.Now }
func (f *fixture) Peek(look func(rail.View, time.Time) error) error { return look(f.state, f.Now()) }

func (f *fixture) DoEach(_ context.Context, rules int, rule func(int, rail.View, time.Time) ([]events.Data, error)) error {
	for i := range rules {
		caused, err := rule(i, f.state, f.Now())
		if err != nil {
			return err
		}
		if len(caused) > 0 && f.commitsFail {
			return runner.ErrUnavailable
		}
		f.append(events.Issuer, caused...)
	}
	return nil
}

// append commits a service's events, if there are any, and then every event that the issuer finds due.
func (f *fixture) append(writer events.Service, caused ...events.Data) {
	if len(caused) > 0 {
		f.fold(f.log.Append(writer, caused...))
	}
	for due := f.state.Due(f.Now()); due != nil; due = f.state.Due(f.Now()) {
		f.fold(f.log.Append(events.Issuer, due))
	}
}

func (f *fixture) fold(commit *events.Commit) {
	testbed.Check(f.t, testbed.Fold(events.Issuer, f.state, commit))
}

// tick moves the clock, and commits what has become due.
func (f *fixture) tick(by time.Duration) {
	f.log.Now = f.log.Now.Add(by)
	f.append(events.Issuer)
}

// replay returns a state that is built from the log alone.
func (f *fixture) replay() *state {
	replayed := newState()
	for _, commit := range f.log.Commits {
		testbed.Check(f.t, testbed.Fold(events.Issuer, replayed, commit))
	}
	return replayed
}

// resume replaces the state with one that has been through a snapshot.
func (f *fixture) resume() {
	if f.snapshots == nil {
		f.snapshots = snapshot.At(filepath.Join(f.t.TempDir(), "state"), newState())
	}
	testbed.Check(f.t, f.snapshots.Save(f.snapshots.Capture(f.state), snapshot.Mark{}))
	f.state = newState()
	testbed.Must(f.snapshots.Load(f.state))
}

// recorded returns the issuer's events of one type, from the commits after a position.
func recorded[Event events.Data](f *fixture, after int) []Event {
	var found []Event
	for _, commit := range f.log.Commits[after:] {
		testbed.Check(f.t, commit.Each(func(event events.Event) error {
			if data, ok := event.Data.(Event); ok && commit.Writer() == events.Issuer {
				found = append(found, data)
			}
			return nil
		}))
	}
	return found
}

// What the other services do.

func (f *fixture) openTask(expiresAt time.Time) {
	request := api.TaskRequest{Tenant: "acme", TaskID: "task", Spenders: []string{"agent", "helper"}, ExpiresAt: expiresAt}
	f.append(events.Ledger, &events.TaskOpened{TaskRequest: request})
}

// buy clears and reserves a purchase of the key agent, and returns the nonce of its token.
func (f *fixture) buy(callID string, purchase api.Purchase) string {
	ref := events.CallRef{CallID: callID, Tenant: "acme", IntentKey: events.IntentKey{KeyID: "agent", IntentID: callID, TaskID: "task"}}
	call := events.Call{CallRef: ref, Purchase: purchase, RegistryVersion: f.log.Version}
	f.append(events.Authorization, &events.IntentCleared{Call: call})
	f.append(events.Ledger, &events.BudgetReserved{CallRef: ref})
	return payment.NonceOf(callID)
}

func (f *fixture) closeTask() { f.append(events.Ledger, &events.TaskClosed{TaskRef: testTask}) }

func (f *fixture) revokeKey(keyID string) {
	f.append(events.Registry, &events.KeyRevoked{Revision: f.log.Revision(), KeyID: keyID, VoidsTokensAndVotes: true})
}

func (f *fixture) freeze(target api.FreezeTarget) {
	f.append(events.Registry, &events.FreezeSet{Revision: f.log.Revision(), FreezeID: "freeze", FreezeTarget: target})
}

func (f *fixture) raise(kind api.ExceptionKind) {
	discrepancy := api.Discrepancy{ExceptionID: "exception", Kind: kind, Tenant: "acme", TaskID: "task"}
	f.append(events.Reconciliation, &events.ExceptionRaised{Discrepancy: discrepancy})
}

func (f *fixture) loseCommits() {
	f.append(events.Registry, &events.LogRecovered{Revision: f.log.Revision()})
	for _, keyID := range []string{"agent", "merchant", "operator"} { // a loss suspends every key
		f.append(events.Registry, &events.KeyConfirmed{Revision: f.log.Revision(), KeyID: keyID})
	}
}

// Requests.

func by[Input any](keyID string, input Input) commands.By[Input] {
	return commands.By[Input]{KeyID: keyID, Input: input}
}

func (f *fixture) revoke(keyID, nonce string) error {
	caused, err := f.state.revoke(keyID, nonce, f.Now())
	f.append(events.Issuer, caused...)
	return err
}

// redemption returns a merchant's request for an amount of a token, with the token's own merchant and currency.
func (f *fixture) redemption(nonce, useID string, amount int64) api.RedemptionRequest {
	issued := f.state.tokens[nonce].TokenIssued
	options := new(jose.SignerOptions).WithType(api.SpendTokenType).WithHeader("kid", issued.SigningKeyID)
	signer := testbed.Must(jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: testSigningKey}, options))
	signed := testbed.Must(signer.Sign(testbed.Must(json.Marshal(claimsOf(issued)))))
	token := testbed.Must(signed.CompactSerialize())
	return api.RedemptionRequest{Token: token, MerchantID: issued.MerchantID, AmountMinor: amount, Currency: issued.Currency, UseID: useID}
}

func (f *fixture) redeem(request api.RedemptionRequest) (api.Redemption, error) {
	return direct.NewHandler(f.host).Redeem(f.t.Context(), by(f.merchant, request))
}

// bank returns the bank rail's handler, with a real payload store.
func (f *fixture) bank() *bank.Handler {
	if f.host.Payloads == nil {
		f.host.Payloads = testbed.Must(payloads.Open(f.t.Context(), testbed.StartNATS(f.t).JS, keyring.History{{2}}, 1))
	}
	return bank.NewHandler(f.host)
}

func (f *fixture) transfer(nonce string, amount int64, remittance string) (api.Redemption, error) {
	request := api.TransferRequest{AmountMinor: amount, Remittance: remittance}
	return f.bank().Transfer(f.t.Context(), by(f.agent, commands.OnToken[api.TransferRequest]{Nonce: nonce, Request: request}))
}

func (f *fixture) export(fileID string) (api.TransferFile, error) {
	request := commands.TransferExport{TransferFileRequest: api.TransferFileRequest{FileID: fileID}}
	return f.bank().Export(f.t.Context(), by("operator", request))
}

// payChallenge asks to pay a challenge with one offer, for an amount of an asset to an address.
func (f *fixture) payChallenge(nonce string, amount int64, asset, payTo string) (api.X402Payment, error) {
	const format = `{"x402Version":2,"accepts":[{"scheme":"exact","network":%q,"asset":%q,"payTo":%q,"amount":"%d"}]}`
	request := api.X402Request{PaymentRequired: fmt.Appendf(nil, format, chainNetwork, asset, payTo, amount)}
	return x402.NewHandler(f.host).Pay(f.t.Context(), by(f.agent, commands.OnToken[api.X402Request]{Nonce: nonce, Request: request}))
}

// card returns the card rail's handler, with a fake of Stripe's API that knows only cards. A card's id is cardOf its
// token.
func (f *fixture) card() *card.Handler {
	if f.host.StripeAPIURL == "" {
		mux := http.NewServeMux()
		mux.HandleFunc("POST /v1/issuing/cards", func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, `{"id":%q}`, cardOf(r.FormValue("metadata[remit_nonce]")))
		})
		mux.HandleFunc("GET /v1/issuing/cards/{id}", func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, `{"id":%q,"number":"4000009990000005"}`, r.PathValue("id"))
		})
		server := httptest.NewServer(mux)
		f.t.Cleanup(server.Close)
		f.host.StripeAPIURL = server.URL
	}
	return card.NewHandler(f.host)
}

func cardOf(nonce string) string { return "ic_" + nonce }

func (f *fixture) getCard(nonce string) (api.Card, error) {
	return f.card().GetCard(f.t.Context(), by(f.agent, nonce))
}

// webhook delivers an event about an object, signed as Stripe signs it.
func (f *fixture) webhook(eventType stripe.EventType, object []byte) (commands.StripeReply, error) {
	body := fmt.Appendf(nil, `{"type":%q,"api_version":%q,"data":{"object":%s}}`, eventType, stripe.APIVersion, object)
	now := time.Now() // Stripe's library checks the signature's age against the real clock
	signature := fmt.Sprintf("t=%d,v1=%x", now.Unix(), stripe.ComputeSignature(now, body, testSecrets["REMIT_SECRET_STRIPE_WEBHOOK"]))
	return f.card().Webhook(f.t.Context(), by("", commands.SignedBody{Signature: signature, Body: body}))
}

// stripeObject returns the fields that Stripe's authorizations and transactions on a token's card have in common.
func (f *fixture) stripeObject(nonce, id string) map[string]any {
	return map[string]any{
		"id":            id,
		"card":          map[string]any{"id": cardOf(nonce)},
		"created":       f.Now().Unix(),
		"currency":      "eur",
		"merchant_data": map[string]any{"network_id": merchantNetwork},
	}
}

// authorize asks, as Stripe does, whether to approve an amount for an authorization.
func (f *fixture) authorize(authorization map[string]any, amount int64) (approved bool, err error) {
	authorization["pending_request"] = map[string]any{"amount": amount, "currency": authorization["currency"]}
	reply, err := f.webhook(stripe.EventTypeIssuingAuthorizationRequest, testbed.Must(json.Marshal(authorization)))
	return err == nil && *reply.Approved, err
}
