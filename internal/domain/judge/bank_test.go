package judge_test

import (
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

func TestAPurchaseWhoseTransferABankWouldRejectGetsNoToken(t *testing.T) {
	registry := newRegistry(testPolicy)
	registry.Policy.Rails.Bank = &policy.BankRail{
		Debtor: policy.BankAccount{Name: "Acme", IBAN: "NL91ABNA0417164300"},
		Payees: []policy.BankPayee{{MerchantID: "shop", BankAccount: policy.BankAccount{Name: "Shop", IBAN: "CH9300762011623852957"}}},
	}
	call, _ := newCall(registry, "buyer", `"operation":"spend"`)
	call.Purchase = api.Purchase{MerchantID: "shop", Currency: "USD"}
	judged := judge.Call(registry.Snapshot, registry.Key("buyer"), call, nil, nil)
	expect(t, "a stored policy without a BIC", judged, api.ReasonMerchantNotAllowed, "rails.bank.payees[shop].bic is missing")
}
