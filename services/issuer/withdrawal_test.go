package issuer

import (
	"slices"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// settleA books a record for the token of the call A, and returns a function that withdraws it.
func (f *fixture) settleA(nonce, id string, kind api.SettlementType, useID string) (withdraw func()) {
	settlement := api.Settlement{SettlementID: id, Type: kind, Nonce: nonce, AmountMinor: 100}
	booked := events.SettlementRecorded{Record: events.Record{Settlement: settlement}, CallID: "A", BookedMinor: 100, UseID: useID}
	f.append(events.Reconciliation, &booked)
	return func() { f.append(events.Reconciliation, &events.SettlementWithdrawn{SettlementRecorded: booked}) }
}

func TestAUseIsAwaitedAgainOnceAllItsChargesAreWithdrawn(t *testing.T) {
	f := newFixture(t)
	nonce := f.buy("A", api.Purchase{MerchantID: "x402-shop", AmountCeilingMinor: 1000, Currency: "USDC", MaxUses: 1})
	expect := func(when string, want int) {
		t.Helper()
		if got := len(slices.Collect(f.state.LapsingTokens(api.RailX402))); got != want {
			t.Errorf("%s, %d tokens are awaited; want %d", when, got, want)
		}
	}
	withdrawEarly := f.settleA(nonce, "early", api.Charge, "u")
	f.append(events.Issuer, &events.TokenUsed{TokenRef: f.state.tokens[nonce].TokenRef, Use: events.Use{UseID: "u", AmountMinor: 100}})
	withdrawFirst, withdrawSecond := f.settleA(nonce, "first", api.Charge, "u"), f.settleA(nonce, "second", api.Charge, "u")
	withdrawEarly()
	withdrawFirst()
	expect("with one charge left", 0)
	withdrawSecond()
	expect("with no charge left", 1)
	f.settleA(nonce, "first", api.Charge, "u")
	expect("after a new charge", 0)
}

func TestATransfersOutcomeFollowsItsRecords(t *testing.T) {
	f := newFixture(t)
	nonce := f.buy("A", api.Purchase{MerchantID: "bank-shop", AmountCeilingMinor: 1000, Currency: "EUR", MaxUses: 1})
	testbed.Must(f.transfer(nonce, 100, ""))
	testbed.Must(f.export("F"))
	expect := func(want api.TransferOutcome) {
		t.Helper()
		for _, filter := range []string{"exported", "paid", "returned"} {
			page := commands.TaskPage{Page: commands.Page{Limit: 10}, Status: filter}
			listed := testbed.Must(f.bank().List(t.Context(), by("operator", page))).Items
			if wanted := filter == "exported" || filter == string(want); wanted != (len(listed) == 1) || (wanted && listed[0].Outcome != want) {
				t.Errorf("the %s transfers are %+v; the outcome should be %q", filter, listed, want)
			}
		}
	}
	expect("")
	withdrawCharge := f.settleA(nonce, "debit", api.Charge, "bank")
	expect(api.TransferPaid)
	withdrawReturn := f.settleA(nonce, "credit", api.Return, "")
	expect(api.TransferReturned)
	withdrawReturn()
	expect(api.TransferPaid)
	withdrawCharge()
	expect("")
}
