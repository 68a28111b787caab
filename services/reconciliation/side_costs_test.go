package reconciliation

import (
	"fmt"
	"slices"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

// The token is redeemed for 100.00. In euros the tolerance is the default of 3%, and in dollars it is 1%.
func TestFeesAndExchangeDifferencesAreBookedToTheTaskWithinTheTolerance(t *testing.T) {
	type records = []events.Record
	charge := func(amount int64, changes ...func(*events.Record)) events.Record {
		return record("charge", api.Charge, "A", amount, changes...)
	}
	for name, each := range map[string]struct {
		currency    string
		records     records
		spent       int64
		books, open string
	}{
		"an included fee":      {"EUR", records{charge(10300, withFee(300))}, 10300, "map[charge:10000 fee:300]", ""},
		"too high a fee":       {"EUR", records{charge(10301, withFee(301))}, 10301, "map[charge:10000 fee:301]", "over_tolerance:10301"},
		"more, with no reason": {"EUR", records{charge(10001)}, 10001, "map[charge:10001]", "over_ceiling:10001"},
		"a fee hides nothing":  {"EUR", records{charge(10300, withFee(100))}, 10300, "map[charge:10200 fee:100]", "over_ceiling:10300"},
		"a fee before its charge": {
			"EUR", records{record("f", api.Fee, "A", 250), charge(10000)}, 10250, "map[charge:10000 fee:250]", "",
		},
		"fees that add up": {
			"EUR", records{charge(10200, withFee(200)), record("f", api.Fee, "A", 101)}, 10301, "map[charge:10000 fee:301]", "over_tolerance:101",
		},
		"a fee that is given back": {
			"EUR", records{charge(10200, withFee(200)), record("f", api.Fee, "A", -200)}, 10000, "map[charge:10000]", "",
		},
		"a fee of no payment": {"EUR", records{charge(10000), record("f", api.Fee, "", 99999)}, 10000, "map[charge:10000 fee:99999]", ""},
		"a return less its fee": {
			"EUR", records{charge(10000), record("r", api.Return, "A", 9800, withFee(200))}, 200, "map[charge:10000 fee:200 return:10000]", "",
		},
		"a return with the first fee": {
			"EUR", records{charge(10200, withFee(200)), record("r", api.Return, "A", 10200)}, 0, "map[charge:10000 fee:200 return:10200]", "",
		},
		"a foreign price": {
			"EUR", records{charge(10120, exchangedFrom(11000, "USD"))}, 10120, "map[charge:10000 exchange_difference:120]", "",
		},
		"too high a foreign price": {"EUR", records{charge(10301, exchangedFrom(11000, "USD"))}, 10301, "map[charge:10301]", "over_ceiling:10301"},
		"a refund at a better rate": {
			"EUR", records{charge(10000), record("r", api.Refund, "A", 10150, exchangedFrom(11000, "USD"))},
			0, "map[charge:10000 exchange_difference:-150 refund:10000]", "",
		},
		"another currency": {"USD", records{charge(9240, exchangedFrom(10000, "USD"))}, 10000, "map[charge:9240]", ""},
		"another currency, and a fee": {
			"USD", records{charge(8080, withFee(80), exchangedFrom(10000, "USD"))}, 10100, "map[charge:8000 fee:80]", "",
		},
		"another currency, and a difference": {
			"USD", records{charge(8080, exchangedFrom(10100, "USD"))}, 10100, "map[charge:8000 exchange_difference:80]", "",
		},
		"a fee apart, at its payment's rate": {
			"USD", records{record("f", api.Fee, "A", 40), charge(8000, exchangedFrom(10000, "USD"))}, 10050, "map[charge:8000 fee:40]", "",
		},
		"a return at another rate": {
			"USD", records{charge(9200, exchangedFrom(10000, "USD")), record("r", api.Return, "A", 9000, exchangedFrom(10000, "USD"))},
			0, "map[charge:9200 exchange_difference:200 return:9200]", "",
		},
		"another currency, and too much": {"USD", records{charge(8080, exchangedFrom(10101, "USD"))}, 10101, "map[charge:8080]", "over_ceiling:8080"},
		"another currency, and no rate":  {"USD", records{charge(9240)}, 10000, "map[charge:9240]", "currency_mismatch:9240"},
		"a third currency":               {"USD", records{charge(9240, exchangedFrom(8000, "GBP"))}, 10000, "map[charge:9240]", "currency_mismatch:9240"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixtureIn(t, each.currency)
			f.pay("A", 10000)
			f.settle(each.records...)
			f.settle(each.records...)
			f.restart()
			f.check(each.spent, each.open)
			if books := fmt.Sprint(f.books()); books != each.books {
				t.Errorf("the books have %s, want %s", books, each.books)
			}
		})
	}
}

func TestARuleNamesOnlyDebitsThatAreNotRemits(t *testing.T) {
	f := newFixture(t)
	f.pay("A", 700)
	for i, part := range []events.Record{
		debit("", 90000, paidTo(landlordIBAN)),
		debit("", 5000, withText("Order 7: COFFEE BE ANS")),
		debit("", 5001, withText("coffee beans")),
		debit("Z", 600, withText("coffee beans")), // looks like one of Remit's
		debit("A", 700, withText("coffee beans")),
		debit("", 800, withText("coffee beans"), func(r *events.Record) { r.TaskID = "task" }),
	} {
		f.settle(entry("053", fmt.Sprint(i), part)...)
	}
	f.check(700, "unauthorized_charge:5001 unauthorized_charge:600 unauthorized_charge:800")
	if other := f.books()[api.OtherDebit]; other != 95000 {
		t.Errorf("other debits: %d", other)
	}
}

func TestAFeeInAnotherCurrencyIsNotSilent(t *testing.T) {
	f := newFixture(t)
	f.pay("A", 100)
	f.settle(record("ch", api.Charge, "A", 100), record("fee", api.Fee, "A", 5_000_000, func(r *events.Record) { r.Currency = "USD" }))
	f.check(100, "currency_mismatch:5000000")
}

func TestADryRunShowsOnlyExceptionsThatTheImportRaises(t *testing.T) {
	f := newFixture(t)
	f.issue("A", 1)
	f.fold(f.Append(events.Issuer, &events.TokenClosed{TokenRef: refOf("A")}))
	file := []events.Record{record("re", api.Refund, "A", 100), record("ch", api.Charge, "A", 100)} // newest first
	var shown api.Reconciled
	trial := newDryRun(testSettings)
	sent := f.prepare(sender{by: events.Actor{KeyID: "k"}, rail: api.RailBank}, file)
	for i := range sent.records {
		trial.preview(&shown, &sent.records[i], testbed.Must(trial.book(f.state, sent.sender, &sent.records[i], &shown, f.Now)))
	}
	counts := f.settle(file...)
	if open := len(f.openIDs()); len(shown.Raised) != open || counts.Exceptions != open {
		t.Errorf("the dry run shows %d exceptions, the import counts %d, and %d are open", len(shown.Raised), counts.Exceptions, open)
	}
}

func TestADebitThatARuleNamesIsNoRefundWhenItComesBack(t *testing.T) {
	f := newFixture(t)
	f.pay("A", 100)
	f.settle(slices.Concat(entry("053", "1", debit("", 900, paidTo(landlordIBAN))), entry("053", "2", record("", api.Return, "", 900, paidTo(landlordIBAN))))...)
	f.wantSummary(`books map[credit:900 other_debit:900], spent 100, open ""`)
}

func TestALargeDebitToAStrangerIsNoFeeWhateverItsCode(t *testing.T) {
	f := newFixture(t)
	f.pay("A", 100)
	for i, fee := range []events.Record{record("", api.Fee, "", 10000, paidTo(otherIBAN)), record("", api.Fee, "", 10001, paidTo(otherIBAN)), record("", api.Fee, "", 20000)} {
		f.settle(entry("053", fmt.Sprint(i), fee)...)
	}
	f.wantSummary(`books map[charge:10001 fee:30000], spent 100, open "unauthorized_charge:10001"`)
}
