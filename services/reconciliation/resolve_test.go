package reconciliation

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

func (f *fixture) openIDs() (ids []string) {
	for _, e := range f.exceptions.listed {
		if e.resolved == nil {
			ids = append(ids, e.ExceptionID)
		}
	}
	return ids
}

func (f *fixture) resolveAll(duplicate bool) {
	request := api.Resolutions{ExceptionIDs: f.openIDs(), Resolution: api.Resolution{Note: "seen", Duplicate: duplicate}}
	f.commit(testbed.Must(f.resolve("k", request, nil, f.Now)))
	f.commitDue()
}

func (f *fixture) matchTo(id, letter string) (*api.Discrepancy, error) {
	request := commands.ExceptionMatch{ExceptionID: id, ExceptionMatch: api.ExceptionMatch{Nonce: nonce(letter)}}
	caused, raised, err := f.matchByHand("k", request, "", "", f.Now)
	f.commit(caused)
	f.commitDue()
	return raised, err
}

func TestAChargeThatIsMatchedByHandCountsOnceForItsToken(t *testing.T) {
	f := newFixture(t)
	f.pay("A", 100)
	f.pay("B", 100)
	f.settle(entry("053", "1", debit("", 100))...)
	f.Now = f.Now.Add(2 * testSettings.PaymentMemory) // an open exception keeps its record
	f.settle(record("later", api.Credit, "", 1))
	f.check(100, "missing_charge:100 missing_charge:100 unauthorized_charge:100")

	id := f.openIDs()[0]
	for range 2 {
		if raised, err := f.matchTo(id, "A"); raised != nil || err != nil {
			t.Fatal(raised, err)
		}
	}
	if _, err := f.matchTo(id, "B"); err == nil {
		t.Error("one charge was matched to two tokens")
	}
	f.restart()
	f.settle(slices.Concat(entry("053", "1", debit("", 100)), entry("054", "x", debit("A", 100)))...)
	f.check(100, "missing_charge:100")
	if charged := f.books()[api.Charge]; charged != 100 || f.tokens[nonce("A")].Charged != 100 {
		t.Errorf("charged: %d", charged)
	}
}

func TestAMatchIsCheckedAgainstItsTokenAndStaysInItsTenant(t *testing.T) {
	f := newFixture(t)
	f.pay("A", 100)
	f.postFor("globex", entry("053", "1", debit("", 100))...)
	f.settle(entry("053", "2", debit("", 150))...)
	ids := f.openIDs()
	if _, err := f.matchTo(ids[0], "A"); err == nil {
		t.Error("a charge of globex was matched to a token of acme")
	}
	if raised, err := f.matchTo(ids[1], "A"); err != nil || raised == nil || !slices.Contains(f.openIDs(), raised.ExceptionID) {
		t.Error(raised, err)
	}
	f.check(150, "over_ceiling:150 unauthorized_charge:100")
}

func TestARecordThatWasReportedTwiceLeavesTheBooksForGood(t *testing.T) {
	f := newFixture(t)
	f.pay("A", 100)
	file := slices.Concat(
		entry("053", "1", debit("A", 100)), entry("053", "2", debit("A", 100)), entry("053", "3", debit("", 7)),
		[]events.Record{record("r1", api.Refund, "A", 60), record("r2", api.Refund, "A", 160)},
	)
	f.settle(file...)
	f.check(0, "duplicate_charge:100 refund_above_charge:20 unauthorized_charge:7")
	f.resolveAll(true)
	f.restart()
	f.settle(file...)
	f.check(40, "")
	if books := fmt.Sprint(f.books()); books != "map[charge:100 refund:60]" {
		t.Error(books)
	}
}

func TestExceptionsAreResolvedAllOrNone(t *testing.T) {
	f := newFixture(t)
	f.pay("A", 100)
	f.settle(record("1", api.Charge, "", 7))
	f.Now = f.Now.Add(2 * time.Hour)
	f.commitDue()
	for name, request := range map[string]api.Resolutions{
		"an unknown id":                 {ExceptionIDs: append(f.openIDs(), "exc_x"), Resolution: api.Resolution{Note: "n"}},
		"no note":                       {ExceptionIDs: f.openIDs()},
		"no ids":                        {Resolution: api.Resolution{Note: "n"}},
		"a missing charge as duplicate": {ExceptionIDs: f.openIDs(), Resolution: api.Resolution{Note: "n", Duplicate: true}},
	} {
		if caused, err := f.resolve("k", request, nil, f.Now); err == nil || caused != nil {
			t.Errorf("%s: %v, %v", name, caused, err)
		}
	}
	f.resolveAll(false)
	f.check(100, "")
}

func TestTheLikeliestTokenIsSuggestedFirst(t *testing.T) {
	f := newFixture(t)
	for letter, amount := range map[string]int64{"A": 100, "B": 100, "C": 103, "D": 999, "E": 100} {
		f.issue(letter, 1)
		used := &events.TokenUsed{TokenRef: refOf(letter), Use: events.Use{UseID: "u", AmountMinor: amount}}
		if letter == "B" || letter == "C" {
			used.Payee.ID = shopIBAN
		}
		f.fold(f.Append(events.Issuer, used))
	}
	f.post(record("1", api.Charge, "E", 100))
	suggested := func(tenant, currency string) (letters string) {
		e := api.Exception{
			Status: api.ExceptionOpen, RecordDetails: api.RecordDetails{Payee: shopIBAN},
			Discrepancy: api.Discrepancy{Kind: api.UnauthorizedCharge, Tenant: tenant, AmountMinor: 100, Currency: currency},
		}
		for _, likely := range f.suggestTokens([]api.Exception{e}, "")[0].Suggestions {
			letters += likely.Nonce[:1]
		}
		return letters
	}
	if got := []string{suggested("", "EUR"), suggested("globex", "EUR"), suggested("", "USD")}; !reflect.DeepEqual(got, []string{"BAC", "", ""}) {
		t.Errorf("suggested %q", got)
	}
}

func TestAMissingChargeThatIsRaisedAgainCanBeResolved(t *testing.T) {
	f := newFixture(t)
	f.pay("A", 100)
	f.Now = f.Now.Add(2 * time.Hour)
	f.commitDue()
	f.settle(record("wrong", api.Charge, "A", 100))
	testbed.Check(t, f.withdraw(api.Withdrawal{SettlementID: "wrong"}))
	f.check(100, "missing_charge:100")
	id := f.openIDs()[0]

	f.Now = f.Now.Add(testSettings.PaymentMemory + time.Hour)
	f.settle(record("later", api.Credit, "", 1))
	if _, err := f.findException("k", id, f.Now); err != nil {
		t.Errorf("the exception is open in the log, and freezes its task: %v", err)
	}
}

func TestARefundAboveItsChargeIsFlaggedAfterADuplicateWasTakenOut(t *testing.T) {
	f := newFixture(t)
	f.pay("A", 100)
	f.settle(record("ch", api.Charge, "A", 100), record("r1", api.Refund, "A", 100), record("r2", api.Refund, "A", 100))
	f.resolveAll(true)
	f.settle(record("r3", api.Chargeback, "A", 90))
	f.check(0, "refund_above_charge:90")
}

func TestAMatchByHandCountsOnceWithTheProcessorsRecord(t *testing.T) {
	for _, matchFirst := range []bool{true, false} {
		f := newFixture(t)
		f.pay("A", 100)
		f.settle(entry("053", "1", debit("", 100))...)
		if matchFirst {
			testbed.Must(f.matchTo(f.openIDs()[0], "A"))
		}
		f.settle(record("ch", api.Charge, "A", 100))
		if !matchFirst {
			testbed.Must(f.matchTo(f.openIDs()[0], "A"))
		}
		f.check(100, "")
	}
}

func TestAMatchByHandChecksThePayee(t *testing.T) {
	f := newFixture(t)
	f.pay("A", 100)
	f.settle(entry("053", "1", debit("", 100, paidTo(otherIBAN)))...)
	request := commands.ExceptionMatch{ExceptionID: f.openIDs()[0], ExceptionMatch: api.ExceptionMatch{Nonce: nonce("A")}}
	if _, raised, err := f.matchByHand("k", request, "", otherIBAN, f.Now); err != nil || raised == nil || raised.Kind != api.MerchantMismatch {
		t.Error(raised, err)
	}
}

func (f *fixture) withdraw(request api.Withdrawal) error {
	caused, _, err := f.withdrawMistaken("k", request, f.Now)
	f.commit(caused)
	f.commitDue()
	return err
}

func TestAWrongRecordCanBeWithdrawnAndSentAgainRightly(t *testing.T) {
	f := newFixture(t)
	f.pay("A", 100)
	wrong := []events.Record{record("1", api.Charge, "A", 1000), record("1", api.Refund, "A", 5)}
	f.settle(wrong...)
	duplicate := api.Resolutions{ExceptionIDs: f.openIDs(), Resolution: api.Resolution{Note: "n", Duplicate: true}}
	if _, err := f.resolve("k", duplicate, nil, f.Now); err == nil {
		t.Error("a token's only charge was taken for a duplicate")
	}
	if f.withdraw(api.Withdrawal{SettlementID: "1"}) == nil || f.withdraw(api.Withdrawal{SettlementID: "2"}) == nil {
		t.Error("an id that names two records, or none, was accepted")
	}
	testbed.Check(t, f.withdraw(api.Withdrawal{SettlementID: "1", Type: api.Refund}), f.withdraw(api.Withdrawal{SettlementID: "1"}))
	f.restart()
	f.settle(wrong...)
	f.Now = f.Now.Add(2 * time.Hour)
	f.commitDue()
	f.wantSummary(`books map[], spent 100, open "missing_charge:100"`)
	f.settle(record("1", api.Charge, "A", 100))
	f.wantSummary(`books map[charge:100], spent 100, open ""`)
}

func TestTheRecordOfAResolvedExceptionCanStillBeADuplicate(t *testing.T) {
	f := newFixture(t)
	f.pay("A", 100)
	f.settle(record("1", api.Charge, "A", 100), record("2", api.Charge, "A", 100))
	request := api.Resolutions{ExceptionIDs: f.openIDs(), Resolution: api.Resolution{Note: "n", Duplicate: true}}
	f.resolveAll(false)
	for range 2 {
		f.commit(testbed.Must(f.resolve("k", request, nil, f.Now)))
	}
	f.check(100, "")
}

func TestAReportThatNamesAnotherTokenUndoesAMatchByHand(t *testing.T) {
	for equalEntries, want := range map[int]string{1: "0 100", 2: "100 100"} {
		f := newFixture(t)
		f.pay("A", 100)
		f.pay("B", 100)
		for i := range equalEntries {
			f.settle(entry("csv", fmt.Sprint(i), debit("", 100))...)
		}
		testbed.Must(f.matchTo(f.openIDs()[0], "A"))
		f.settle(entry("053", "1", debit("B", 100))...)
		f.restart()
		if got := fmt.Sprint(f.tokens[nonce("A")].Charged, f.tokens[nonce("B")].Charged); got != want || f.openExceptions() != "" {
			t.Errorf("with %d entries: charged %s, and open %q", equalEntries, got, f.openExceptions())
		}
	}
}
