package reconciliation

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

func TestTheSameFileAgainDoesNotReplaceAnotherCharge(t *testing.T) {
	f := newFixture(t)
	f.issue("A", 2)
	f.use("A", "one", 102)
	f.use("A", "two", 100)
	file := slices.Concat(entry("053", "1", debit("A", 102)), entry("053", "2", debit("A", 102, withFee(2), bookedOn("2026-02-02"))))
	f.settle(file...)
	before := f.summary()
	if counts := f.settle(file...); counts.Withdrawn != 0 {
		t.Errorf("the same file again: %+v", counts)
	}
	f.wantSummary(before)
}

func TestTheSameFileAgainWritesNothingIfUsesHaveTwoPayees(t *testing.T) {
	f := newFixture(t)
	f.issue("A", 2)
	for i, payee := range []string{shopIBAN, ourIBAN} {
		used := &events.TokenUsed{TokenRef: refOf("A"), Use: events.Use{UseID: fmt.Sprint(i), AmountMinor: int64(100 + i)}, SettleBy: f.Now.Add(time.Hour)}
		used.Payee.ID = payee
		f.fold(f.Append(events.Issuer, used))
	}
	file := slices.Concat(entry("053", "1", debit("A", 100, paidTo(shopIBAN))), entry("053", "2", debit("A", 101, paidTo(ourIBAN))))
	f.settle(file...)
	for range 2 {
		if counts := f.settle(file...); counts.Withdrawn != 0 {
			t.Errorf("the same file again: %+v", counts)
		}
	}
}

func TestABetterReportKeepsTheFindingOfTheOneItReplaces(t *testing.T) {
	inBothOrders(t, []events.Record{record("ch", api.Charge, "A", 100, forTask("other"))}, entry("053", "1", debit("A", 100, exchangedFrom(110, "USD"))))
	f := newFixture(t)
	f.pay("A", 100)
	f.settle(record("ch", api.Charge, "A", 100, forTask("other")))
	f.check(100, "task_mismatch:100")
	f.settle(entry("053", "1", debit("A", 100, exchangedFrom(110, "USD")))...)
	f.check(100, "task_mismatch:100")
}

func TestADoubleChargeRaisesOneExceptionWhenItsFeesArrive(t *testing.T) {
	inBothOrders(t,
		slices.Concat(entry("mt940", "1", debit("A", 102)), entry("mt940", "2", debit("A", 102))),
		slices.Concat(entry("053", "1", debit("A", 102, withFee(2))), entry("053", "2", debit("A", 102, withFee(2)))))
}

func TestAProcessorsRecordCountsOnceWithTheBanksThatAddsAFeeOrAnExchange(t *testing.T) {
	inDollars := func(r *events.Record) { r.Currency = "USD" }
	for _, banks := range []events.Record{debit("A", 102, withFee(2)), debit("A", 110, inDollars, exchangedFrom(100, "EUR"))} {
		f := newFixture(t)
		f.pay("A", 100)
		f.settle(record("ch", api.Charge, "A", 100))
		f.settle(entry("053", "1", banks)...)
		f.check(100+banks.FeeMinor, "")
	}
}

func TestAReturnIsAReturnInAnyOrder(t *testing.T) {
	inBothOrders(t, entry("mt940", "x", record("", api.Credit, "A", 100)), entry("053", "1", record("", api.Return, "A", 100)))
}
