package reconciliation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/testbed"
)

// The token A is redeemed for 100, and B for 70.
func TestABookingCountsOnceHoweverItIsWritten(t *testing.T) {
	type files = [][]events.Record
	marked := func(marks string, records []events.Record) []events.Record {
		records[0].Booking.Marks = marks
		return records
	}
	for name, each := range map[string]struct {
		files       files
		books, open string
	}{
		"a lump sum, and its parts under the same reference": {
			files{entry("053", "1", debit("", 170)), entry("053", "1", debit("A", 100), debit("B", 70))}, "map[charge:170]", "",
		},
		"parts that each report knows only some of": {
			files{entry("053", "1", debit("A", 100), debit("", 75)), entry("052", "x", debit("B", 70), debit("", 105))},
			"map[charge:175]", "unauthorized_charge:5",
		},
		"a token's payment, split otherwise": {
			files{entry("053", "1", debit("A", 100)), entry("053", "1", debit("A", 60), debit("A", 40)), entry("054", "x", debit("A", 50), debit("A", 50))},
			"map[charge:100]", "",
		},
		"the nonce in the text, broken into lines": {
			files{entry("053", "1", debit("A", 100)), entry("mt940", "x", debit("", 100, withText("ref:"+strings.Repeat("a", 20)+" aaaaaa/7")))},
			"map[charge:100]", "",
		},
		"with and without its fee": {
			files{entry("053", "1", debit("A", 102, withFee(2))), entry("mt940", "x", debit("A", 102)), entry("052", "y", debit("", 102))},
			"map[charge:100 fee:2]", "",
		},
		"with its fee as a part": {
			files{entry("053", "1", debit("A", 100), record("", api.Fee, "", 2)), entry("mt940", "x", debit("A", 102))}, "map[charge:100 fee:2]", "",
		},
		"with and without its payee": {
			files{entry("053", "1", debit("A", 100, paidTo(landlordIBAN))), entry("mt940", "x", debit("A", 100))},
			"map[charge:100]", "merchant_mismatch:100",
		},
		"a processor's record without a date, and the bank's": {
			files{{record("ch", api.Charge, "A", 100)}, entry("053", "1", debit("A", 100))}, "map[charge:100]", "",
		},
		"a record that gets its nonce later": {
			files{{record("ch", api.Charge, "", 100)}, {record("ch", api.Charge, "A", 100)}}, "map[charge:100]", "",
		},
		"the rent, and a rogue debit of its amount": {
			files{
				slices.Concat(entry("053", "1", debit("", 9, paidTo(landlordIBAN))), entry("053", "2", debit("", 9))),
				entry("054", "x", debit("", 9, paidTo(landlordIBAN))), entry("052", "y", debit("", 9)),
			},
			"map[charge:9 other_debit:9]", "unauthorized_charge:9",
		},
		"two charges under two references": {
			files{entry("053", "1", debit("A", 100)), entry("053", "2", debit("A", 100))}, "map[charge:200]", "duplicate_charge:100",
		},
		"two charges on two days, in two sources": {
			files{entry("053", "1", debit("A", 100)), entry("054", "1", debit("A", 100, bookedOn("2026-01-31")))}, "map[charge:200]", "duplicate_charge:100",
		},
		"a second charge within a batch": {
			files{entry("054", "x", debit("A", 100)), entry("053", "1", debit("A", 100)), entry("053", "2", debit("A", 100), debit("B", 70))},
			"map[charge:270]", "duplicate_charge:100",
		},
		"the rent, and an equal debit to somebody else in another source": {
			files{entry("054", "x", debit("", 9, paidTo(landlordIBAN))), entry("mt940", "1", debit("", 9, paidTo(otherIBAN))), entry("052", "y", debit("", 9))},
			"map[charge:9 other_debit:9]", "unauthorized_charge:9",
		},
		"a token's charge, and an equal debit to somebody else in another source": {
			files{entry("054", "x", debit("A", 100, paidTo(shopIBAN))), entry("mt940", "1", debit("", 100, paidTo(otherIBAN)))},
			"map[charge:200]", "unauthorized_charge:100",
		},
		"rows of two layouts that differ in a shared column": {
			files{marked("invoice:1", entry("csv/a", "1", debit("", 9))), marked("invoice:2 extra:x", entry("csv/b", "1", debit("", 9)))},
			"map[charge:18]", "unauthorized_charge:9 unauthorized_charge:9",
		},
		"a token's rows in two layouts that differ in a shared column, and a statement with both": {
			files{
				marked("invoice:1", entry("csv/a", "1", debit("A", 100))), marked("invoice:2 extra:x", entry("csv/b", "1", debit("A", 100))),
				slices.Concat(entry("053", "1", debit("A", 100)), entry("053", "2", debit("A", 100))),
			},
			"map[charge:200]", "duplicate_charge:100",
		},
		"the same without the statement": {
			files{marked("invoice:1", entry("csv/a", "1", debit("A", 100))), marked("invoice:2 extra:x", entry("csv/b", "1", debit("A", 100)))},
			"map[charge:200]", "duplicate_charge:100",
		},
		"rows of two layouts that agree in it": {
			files{marked("invoice:1", entry("csv/a", "1", debit("", 9))), marked("invoice:1 extra:x", entry("csv/b", "1", debit("", 9)))},
			"map[charge:9]", "unauthorized_charge:9",
		},
		"a record with an id, and a rogue one of its amount": {
			files{{record("1", api.Charge, "A", 100)}, {record("2", api.Charge, "", 100)}}, "map[charge:200]", "unauthorized_charge:100",
		},
	} {
		for seed := range uint64(24) {
			random := rand.New(rand.NewPCG(seed, 0))
			f := newFixture(t)
			f.pay("A", 100)
			f.pay("B", 70)
			for _, at := range random.Perm(2 * len(each.files)) {
				f.post(each.files[at/2]...)
				if random.IntN(2) == 0 {
					f.restart()
				}
			}
			f.commitDue()
			if books := fmt.Sprint(f.books()); books != each.books || f.openExceptions() != each.open {
				t.Errorf("%s, seed %d: the books have %s, and open %q", name, seed, books, f.openExceptions())
				break
			}
		}
	}
}

func TestATextThatNamesTwoTokensMatchesNeither(t *testing.T) {
	f := newFixture(t)
	f.pay("A", 100)
	f.pay("B", 70)
	f.settle(entry("053", "1", debit("", 170, withText(nonce("A")+" and "+nonce("B"))))...)
	f.check(100, "unauthorized_charge:170")
}

func TestReportsArePairedWithinATenant(t *testing.T) {
	f := newFixture(t)
	f.pay("A", 100)
	f.postFor("globex", entry("054", "x", debit("A", 100))...)
	for _, tenant := range []string{"acme", ""} {
		f.postFor(tenant, entry("053", "1", debit("A", 100))...)
	}
	f.commitDue()
	f.check(100, "unauthorized_charge:100")
	if charged := f.tokens[nonce("A")].Charged; charged != 100 {
		t.Errorf("charged %d", charged)
	}
}

func TestAFileCountsOnceLongAfterItsTokensAreForgotten(t *testing.T) {
	f := newFixture(t)
	f.pay("A", 100)
	f.pay("B", 70)
	file := slices.Concat(entry("053", "1", debit("A", 100), debit("", 5)), []events.Record{record("ch", api.Charge, "B", 70)})
	f.settle(file...)
	f.resolveAll(false)
	for _, forgets := range []bool{false, true} {
		f.Now = f.Now.Add(2 * testSettings.PaymentMemory)
		f.settle(record(fmt.Sprint(forgets), api.Credit, "", 1))
		if forgets {
			f.fold(f.Append(events.Ledger, &events.TaskForgotten{TaskRef: refOf("A").TaskRef}))
		}
		if counts := f.settle(file...); counts.Imported != 0 || f.openExceptions() != "" {
			t.Errorf("%+v, and open %q", counts, f.openExceptions())
		}
	}
	if kept := len(f.entries.unmatched); kept != 1 {
		t.Errorf("%d records without a token are kept whole; want only the last", kept)
	}
}

func TestARailsReportCountsOnceWithAnExportOfIt(t *testing.T) {
	f := newFixture(t)
	f.pay("A", 100)
	reported := record("ipi_1", api.Charge, "A", 100, func(r *events.Record) { r.ChargedAt = f.Now })
	for range 2 {
		f.fold(f.Append(events.Issuer, &events.RailReported{Rail: api.RailBank, Record: reported}))
		f.commitDue()
	}
	f.settle(reported)
	f.settle(entry("053", "1", debit("A", 100))...)
	f.check(100, "")

	f.Now = f.Now.Add(2 * testSettings.PaymentMemory)
	f.fold(f.Append(events.Ledger, &events.TaskForgotten{TaskRef: refOf("A").TaskRef}))
	f.settle(record("later", api.Credit, "", 1))
	if counts := f.settle(reported); counts.Imported != 0 || len(counts.Warnings) != 1 || len(f.records.reported) != 0 {
		t.Errorf("once the report is forgotten: %+v", counts)
	}
}

// These are events as they were stored before bookings had a source.
func TestAFileCountsOnceWithItsStoredEvents(t *testing.T) {
	stored := func(id, letter string, amount, entryTotal int64, lump bool) *events.SettlementRecorded {
		recorded := &events.SettlementRecorded{By: events.Actor{KeyID: "k"}, Rail: api.RailBank, Record: record(id, api.Charge, letter, amount)}
		recorded.Record.ChargedAt = time.Date(2026, time.January, 30, 0, 0, 0, 0, time.UTC)
		recorded.Record.Booking = events.Booking{Item: id, Lump: lump}
		if entryTotal > 0 {
			recorded.Record.Booking.Entry = payment.EntryHash(ourIBAN, "2026-01-30", -entryTotal, "EUR")
		}
		if letter == "" {
			recorded.Finding, recorded.Message = api.UnauthorizedCharge, "No token."
			return recorded
		}
		recorded.Tenant, recorded.TaskID, recorded.CallID, recorded.BookedMinor, recorded.UseID = "acme", "task", "call_"+letter, amount, "order"
		return recorded
	}
	for _, tenant := range []string{"", "acme"} {
		f := newFixture(t)
		f.pay("A", 100)
		f.pay("B", 70)
		lump, first, fee := stored("lump", "", 170, 170, true), stored("a", "A", 100, 170, false), stored("fee", "", 4, 4, true)
		lump.Record.Booking.Notified = true
		lump.Tenant, fee.Tenant, first.Replaces = tenant, tenant, "lump"
		for _, recorded := range []*events.SettlementRecorded{lump, first, stored("b", "B", 70, 0, false), fee} {
			f.commit([]events.Data{recorded})
			f.commitDue()
		}
		f.check(100, "unauthorized_charge:4")

		counts := f.postFor(tenant, slices.Concat(entry("053", "1", debit("A", 100), debit("B", 70)), entry("054", "x", debit("", 170)))...)
		f.postFor(tenant, entry("053", "2", record("", api.Fee, "", 4))...)
		f.restart()
		f.check(100, "")
		if counts.Imported != 0 {
			t.Errorf("for the tenant %q: %+v", tenant, counts)
		}
	}
}

func TestAnEntryMayGoOnInTheNextBatch(t *testing.T) {
	rent := func(reference string) events.Record {
		return debit("", 100, paidTo(landlordIBAN), func(r *events.Record) { r.Nonce = reference })
	}
	parts := entry("053", "1", rent("FLAT-1"), rent("FLAT-2"), rent("FLAT-3"), rent("FLAT-4"))
	f := newFixture(t)
	f.pay("A", 100)
	f.settle(parts[:2]...)
	f.settle(parts[2:]...)
	f.wantSummary(`books map[other_debit:400], spent 100, open ""`)
}

func TestAForgottenTokensFeeDoesNotExplainARogueDebit(t *testing.T) {
	f := newFixture(t)
	f.pay("A", 100)
	file := slices.Concat(entry("053", "1", record("", api.Fee, "A", 50)), entry("053", "2", debit("", 50)))
	f.settle(file...)
	f.fold(f.Append(events.Ledger, &events.TaskForgotten{TaskRef: refOf("A").TaskRef}))
	f.settle(file...)
	if got := fmt.Sprint(f.books(), f.openExceptions()); got != "map[charge:50 fee:50]unauthorized_charge:50" {
		t.Error(got)
	}
}

func TestAReplayWithAShorterMemoryHidesNothing(t *testing.T) {
	f := newFixture(t)
	f.pay("A", 100)
	f.settle(entry("053", "1", debit("", 100))...)
	f.resolveAll(false)
	f.Now = f.Now.Add(100 * time.Hour)
	f.settle(entry("054", "x", debit("A", 100))...)
	f.state = newState(Settings{PaymentMemory: 50 * time.Hour})
	for _, commit := range f.Commits {
		f.fold(commit)
	}
	f.settle(entry("053", "2", debit("", 100))...)
	f.check(100, "unauthorized_charge:100")
}

func TestAStoredRowWithoutADayHidesNoLaterCharge(t *testing.T) {
	f := newFixture(t)
	f.pay("A", 100)
	f.commit([]events.Data{&events.SettlementRecorded{
		By: events.Actor{KeyID: "k"}, Rail: api.RailBank, Record: record("csv/old", api.Charge, "", 999, func(r *events.Record) { r.Nonce = "INV-1" }),
		Finding: api.UnauthorizedCharge, Message: "No token.",
	}})
	f.commitDue()
	f.resolveAll(false)
	f.settle(record("csv/new", api.Charge, "", 999, func(r *events.Record) {
		r.Nonce = "INV-2"
		r.Booking = events.Booking{Entry: payment.EntryHash("", "", -999, "EUR"), Source: "csv/abc", ID: "new", TotalMinor: 999, ThroughMinor: 999}
	}))
	f.check(100, "unauthorized_charge:999")
}

func TestAFeeThatOneSourceListsApartIsNotChargedAgainWhenAnotherIncludesIt(t *testing.T) {
	f := newFixture(t)
	f.pay("A", 100)
	f.pay("B", 70)
	f.settle(entry("053", "1", debit("A", 100), debit("B", 70), record("", api.Fee, "", 2))...)
	f.settle(entry("052", "x", debit("A", 102), debit("B", 70))...)
	f.wantSummary(`books map[charge:170 fee:2], spent 100, open ""`)
}

func TestARowWithoutAnIDCountsOnceWithItsStoredEvent(t *testing.T) {
	f := newFixture(t)
	f.commit([]events.Data{&events.SettlementRecorded{By: events.Actor{KeyID: "k"}, Rail: api.RailDirect, Record: record("csv/old", api.Charge, "", 999)}})
	row := record("csv/new", api.Charge, "", 999)
	row.Booking = events.Booking{Entry: payment.EntryHash("", "", -999, "EUR"), Source: "csv/abc", ID: "new", TotalMinor: 999, ThroughMinor: 999}
	if counts := f.settle(row); counts.Duplicates != 1 {
		t.Errorf("%+v", counts)
	}
}

func TestNoAccountNameTextOrStrangersReferenceIsInTheLog(t *testing.T) {
	f := newFixture(t)
	before := len(f.Commits)
	f.settle(entry("053", "1", debit("", 100, paidTo(otherIBAN), withText("canary"), func(r *events.Record) { r.Nonce, r.PayeeName = "canary", "canary" }))...)
	for _, commit := range f.Commits[before:] {
		if text := string(commit.Bytes); strings.Contains(text, "canary") || strings.Contains(text, otherIBAN) || strings.Contains(text, ourIBAN) {
			t.Error(text)
		}
	}
	if f.openExceptions() != "unauthorized_charge:100" {
		t.Error(f.openExceptions())
	}
}

func TestAChargeWithoutATokenReachesItsTaskInAnyOrder(t *testing.T) {
	plain, named := entry("053", "1", debit("", 500)), entry("csv", "x", debit("", 500, forTask("task")))
	for _, records := range [][]events.Record{slices.Concat(plain, named), slices.Concat(named, plain)} {
		f := newFixture(t)
		f.settle(records...)
		if ids := f.openIDs(); len(ids) != 1 || f.exceptions.byID[ids[0]].TaskID != "task" {
			t.Errorf("from %s first: open %q, and not for the task", records[0].Booking.Source, f.openExceptions())
		}
	}
}

func TestAFileCountsOnceWhetherOrNotItsImportNamesTheTenant(t *testing.T) {
	for _, tenants := range [][]string{{"", "acme"}, {"acme", ""}} {
		f := newFixture(t)
		f.pay("A", 100)
		f.settleOn(api.RailBank, tenants[0], slices.Concat(entry("053", "1", debit("", 100)), entry("053", "2", debit("", 7)))...)
		f.restart()
		f.settleOn(api.RailBank, tenants[1], slices.Concat(entry("053", "1", debit("A", 100)), entry("053", "2", debit("", 7)))...)
		f.wantSummary(`books map[charge:107], spent 100, open "unauthorized_charge:7"`)
	}
}

func TestWhatATenantsOwnKeyImportsHidesNothingFromOthers(t *testing.T) {
	f := newFixture(t)
	f.pay("A", 100)
	f.fold(f.CreateKey("theirs", api.Grant{Tenant: "globex", Scopes: []string{"admin:reconcile"}}))
	sent := f.prepare(sender{by: events.Actor{KeyID: "theirs"}, rail: api.RailBank, tenant: "globex"}, entry("053", "1", record("", api.Fee, "", 7)))
	f.commit(testbed.Must(f.book(sent.sender, &sent.records[0], f.Now)))
	f.settle(entry("053", "1", debit("", 7))...)
	f.check(100, "unauthorized_charge:7")
}
