package judge_test

import (
	"fmt"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/judge"
)

func TestSeveralUsesAreDeniedOnARailThatPaysOnce(t *testing.T) {
	for rails, reason := range map[string]api.Reason{
		`{}`: "",
		`{card: {credential: a, webhook_credential: b, cardholder: c, payees: [{merchant_id: shop, network_ids: ["1"]}]}}`: "",
		`{bank: {debtor: {name: A, iban: NL91ABNA0417164300},
		  payees: [{merchant_id: shop, name: B, iban: DE89370400440532013000}]}}`: api.ReasonSingleUseRail,
		`{x402: {network: "eip155:8453", credential: w, rpc_url: "https://rpc.example",
		  payees: [{merchant_id: shop, pay_to: "0x209693Bc6afc0C5328bA36FaF03C514EF312287C"}]}}`: api.ReasonSingleUseRail,
	} {
		registry := newRegistry(testPolicy + "\nrails: " + rails)
		for uses, want := range map[int64]api.Reason{1: "", 2: reason} {
			call, _ := newCall(registry, "buyer", `"operation":"spend"`)
			call.Purchase = api.Purchase{MerchantID: "shop", Currency: "USD", MaxUses: uses}
			expect(t, fmt.Sprint(rails, uses), judge.Call(registry.Snapshot, registry.Key("buyer"), call, nil, nil), want, "")
		}
	}
}
