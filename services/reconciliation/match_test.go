package reconciliation

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

// camtReport is a small camt file, in brief, together with the records that the gateway's statement reader gives for it.
type camtReport struct {
	Kind    string          `json:"kind"`
	ID      string          `json:"id"`
	Entries []string        `json:"entries"`
	Records []events.Record `json:"records"`
}

// camt returns the records of a camt.053 statement or a camt.054 notification. Each entry is an amount, its direction,
// and any details as letter=amount, where the letter stands for a token's nonce.
//
// This service cannot import the gateway's reader, so the records come from testdata/camt_reports.json. The reader's
// TestTheReportsThatReconciliationIsTestedWithAreCurrent keeps that file true, and says how to add a report.
func camt(kind, id string, entries ...string) []events.Record {
	var reports []camtReport
	testbed.Must(0, json.Unmarshal(testbed.Must(os.ReadFile("testdata/camt_reports.json")), &reports))
	for _, report := range reports {
		if report.Kind == kind && report.ID == id && slices.Equal(report.Entries, entries) {
			return report.Records
		}
	}
	panic(fmt.Sprintf("testdata/camt_reports.json has no camt.%s %q with the entries %q", kind, id, entries))
}

func TestABanksReportsGiveTheSameBooksInAnyOrderAndHoweverOftenTheyAreSent(t *testing.T) {
	type files = [][]events.Record
	for name, each := range map[string]struct {
		files files
		// spent is that of the tokens A and B.
		spent, open string
	}{
		"one booking in both reports": {
			files: files{camt("054", "n", "5 DBIT A=5"), camt("053", "s", "5 DBIT A=5"), camt("053", "again", "5 DBIT A=5")},
			spent: "500 0",
		},
		"two equal charges": {
			files: files{camt("054", "n1", "5 DBIT A=5"), camt("054", "n2", "5 DBIT A=5"), camt("053", "s", "5 DBIT A=5", "5 DBIT A=5")},
			spent: "1000 0", open: "duplicate_charge:500",
		},
		"a lump sum and its items": {
			files: files{camt("054", "n", "8 DBIT A=5 B=3"), camt("053", "s", "8 DBIT")},
			spent: "500 300",
		},
		"a batch and single notifications": {
			files: files{camt("054", "n1", "5 DBIT A=5"), camt("054", "n2", "3 DBIT B=3"), camt("053", "s", "8 DBIT A=5 B=3")},
			spent: "500 300",
		},
		"an unauthorized charge of the same amount": {
			files: files{camt("054", "n", "5 DBIT A=5"), camt("053", "s", "5 DBIT", "5 DBIT A=5")},
			spent: "500 0", open: "unauthorized_charge:500",
		},
		"one unauthorized charge in both reports": {
			files: files{camt("054", "n", "9 DBIT"), camt("053", "s", "9 DBIT", "7 CRDT")},
			spent: "0 0", open: "unauthorized_charge:900",
		},
		"a return": {
			files: files{camt("053", "s", "5 DBIT A=5"), camt("054", "n", "5 CRDT-reversal A=5")},
			spent: "0 0",
		},
		"a reversal of a debit": {
			files: files{camt("053", "s", "5 DBIT A=5", "5 DBIT-reversal A=5")},
			spent: "1000 0", open: "duplicate_charge:500",
		},
	} {
		for seed := range uint64(20) {
			random := rand.New(rand.NewPCG(seed, 0))
			f := newFixture(t)
			f.issue("A", 1)
			f.issue("B", 1)
			for _, at := range random.Perm(2 * len(each.files)) { // each file is sent twice
				f.post(each.files[at/2]...)
				if random.IntN(2) == 0 {
					f.restart()
				}
				f.commitDue()
			}
			_, spentA := f.tokens[nonce("A")].Counts()
			_, spentB := f.tokens[nonce("B")].Counts()
			if spent := fmt.Sprint(spentA, spentB); spent != each.spent || f.openExceptions() != each.open {
				t.Errorf("%s, seed %d: spent %s, and open %q", name, seed, spent, f.openExceptions())
			}
		}
	}
}

func TestUsesChargesAndRefundsGiveTheSameBooksInAnyOrder(t *testing.T) {
	const use1, use2, use3, charge1, charge2, refund1, charge1Again, wait, restart = 0, 1, 2, 3, 4, 5, 6, 7, 8
	for seed := range uint64(200) {
		f := newFixture(t)
		f.issue("A", 3)
		post := func(id string, kind api.SettlementType, amount int64) {
			settlement := api.Settlement{SettlementID: id, Type: kind, Nonce: nonce("A"), AmountMinor: amount, Currency: "EUR"}
			f.post(events.Record{Settlement: settlement})
		}
		steps := []func(){
			use1:         func() { f.use("A", "1", 100) },
			use2:         func() { f.use("A", "2", 200) },
			use3:         func() { f.use("A", "3", 400) },
			charge1:      func() { post("1", api.Charge, 100) },
			charge2:      func() { post("2", api.Charge, 200) },
			refund1:      func() { post("1", api.Refund, 50) },
			charge1Again: func() { post("1", api.Charge, 100) },
			wait:         func() { f.Now = f.Now.Add(2 * time.Hour) },
			restart:      f.restart,
		}
		order := rand.New(rand.NewPCG(seed, 0)).Perm(len(steps))
		for _, step := range append(order, wait) {
			steps[step]()
			f.commitDue()
		}

		// A charge that comes before its own use may be assigned to another. Then it is known only that one is missing.
		at := func(step int) int { return slices.Index(order, step) }
		missing := "^missing_charge:400$"
		if min(at(charge1), at(charge1Again)) < at(use1) || at(charge2) < at(use2) {
			missing = `^missing_charge:\d+$`
		}
		if _, spent := f.tokens[nonce("A")].Counts(); spent != 650 || !regexp.MustCompile(missing).MatchString(f.openExceptions()) {
			t.Fatalf("in the order %v: spent %d, and open %q", order, spent, f.openExceptions())
		}
	}
}

func TestAnOrderMayBeCapturedInPartsUpToWhatWasRedeemed(t *testing.T) {
	for name, each := range map[string]struct {
		redeemed []int64
		charges  []int64
		order    string
		spent    int64
		open     string
	}{
		"two parts":                 {redeemed: []int64{100}, charges: []int64{60, 40}, spent: 100},
		"equal parts":               {redeemed: []int64{100}, charges: []int64{50, 50}, spent: 100},
		"named parts":               {redeemed: []int64{100}, charges: []int64{30, 30, 40}, order: "0", spent: 100},
		"a part too many":           {redeemed: []int64{100}, charges: []int64{60, 60}, spent: 120, open: "duplicate_charge:60"},
		"the whole twice":           {redeemed: []int64{100}, charges: []int64{100, 100}, spent: 200, open: "duplicate_charge:100"},
		"parts of two orders":       {redeemed: []int64{100, 200}, charges: []int64{30, 120, 70, 80}, spent: 300},
		"one named order twice":     {redeemed: []int64{100, 200}, charges: []int64{100, 100}, order: "0", spent: 300, open: "duplicate_charge:100"},
		"no use, one order":         {charges: []int64{60, 40}, order: "0", spent: 100},
		"no use, and no order":      {charges: []int64{60, 40}, spent: 100, open: "duplicate_charge:40"},
		"no use, above its ceiling": {charges: []int64{60_000, 50_000}, order: "0", spent: 110_000, open: "duplicate_charge:50000"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.issue("A", int64(max(len(each.redeemed), 1)))
			for i, amount := range each.redeemed {
				f.use("A", fmt.Sprint(i), amount)
			}
			for i, amount := range each.charges {
				f.settle(record(fmt.Sprint(i), api.Charge, "A", amount, forOrder(each.order)))
			}
			f.check(each.spent, each.open)
		})
	}
}

func TestARefundAboveItsChargeIsFlaggedInAnyOrder(t *testing.T) {
	for _, kind := range []api.SettlementType{api.Refund, api.Return, api.Chargeback, api.Credit} {
		for refund, open := range map[int64]string{100: "", 101: "refund_above_charge:1"} {
			records := []events.Record{record("1", api.Charge, "A", 60), record("2", api.Charge, "A", 40), record("3", kind, "A", refund)}
			for seed := range uint64(12) {
				f := newFixture(t)
				f.pay("A", 100)
				order := rand.New(rand.NewPCG(seed, 0)).Perm(len(records))
				for _, at := range order {
					f.settle(records[at])
				}
				f.restart()
				if got := f.openExceptions(); f.spent("A") != 0 || (got == "") != (open == "") || (order[2] == 2 && got != open) {
					t.Errorf("a %s of %d in the order %v: spent %d, and open %q", kind, refund, order, f.spent("A"), got)
				}
			}
		}
	}
}

func TestARefundAboveItsChargeIsFlaggedAgainOnlyIfMoreComesBack(t *testing.T) {
	f := newFixture(t)
	f.pay("A", 100)
	f.settle(record("1", api.Charge, "A", 100))
	if counts := f.settle(record("2", api.Refund, "A", 150)); counts.Exceptions != 1 {
		t.Errorf("the import counts %+v", counts)
	}
	f.resolveAll(false)
	f.restart()
	f.check(0, "")
	f.settle(record("3", api.Refund, "A", 1))
	f.check(0, "refund_above_charge:51")
}

func TestAChargeOnARevokedTokenIsUnauthorized(t *testing.T) {
	f := newFixture(t)
	f.issue("A", 1)
	f.fold(f.Append(events.Issuer, &events.TokenRevoked{TokenRef: refOf("A")}))
	f.settle(record("1", api.Charge, "A", 100))
	f.check(100, "unauthorized_charge:100")
}
