package reconciliation

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

var testSettings = Settings{PaymentMemory: 1000 * time.Hour}

// fixture drives the rules as the runner does, with a log in memory and a clock that the test moves.
type fixture struct {
	t *testing.T
	*testbed.Log
	*state
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, Log: testbed.NewLog(), state: newState(testSettings)}
	f.fold(f.Append(events.Ledger, &events.TaskOpened{TaskRequest: api.TaskRequest{Tenant: "acme", TaskID: "task", Currency: "EUR"}}))
	return f
}

func (f *fixture) fold(commit *events.Commit) {
	testbed.Check(f.t, testbed.Fold(events.Reconciliation, f.state, commit))
}

// commitDue commits every event that the state finds due.
func (f *fixture) commitDue() {
	for due := f.Due(f.Now); due != nil; due = f.Due(f.Now) {
		f.fold(f.Append(events.Reconciliation, due))
	}
}

// restart rebuilds the state from the log.
func (f *fixture) restart() {
	f.state = newState(testSettings)
	for _, commit := range f.Commits {
		f.fold(commit)
	}
	f.commitDue()
}

// nonce returns the nonce of the token that a letter stands for.
func nonce(letter string) string { return strings.Repeat(letter, 26) }

func refOf(letter string) events.TokenRef {
	return events.TokenRef{Nonce: nonce(letter), TaskRef: events.TaskRef{Tenant: "acme", TaskID: "task"}, CallID: "call_" + letter}
}

func (f *fixture) issue(letter string, uses int64) {
	f.fold(f.Append(events.Issuer, &events.TokenIssued{
		TokenRef:           refOf(letter),
		Rail:               api.RailBank,
		Currency:           "EUR",
		AmountCeilingMinor: 100_000,
		MaxUses:            uses,
		NotBefore:          f.Now,
		NotAfter:           f.Now.Add(time.Hour),
	}))
}

// use records a use whose charge counts as missing after an hour.
func (f *fixture) use(letter, useID string, amount int64) {
	used := &events.TokenUsed{TokenRef: refOf(letter), Use: events.Use{UseID: useID, AmountMinor: amount}, SettleBy: f.Now.Add(time.Hour)}
	f.fold(f.Append(events.Issuer, used))
}

// post books an operator's records. It does not commit what follows from them, so a restart can come in between.
func (f *fixture) post(records ...events.Record) {
	for _, record := range records {
		if booked := testbed.Must(f.book(source{by: events.Actor{KeyID: "k"}, rail: api.RailBank}, &record)); booked != nil {
			f.fold(f.Append(events.Reconciliation, booked))
		}
	}
}

// openExceptions lists the open exceptions as kind:amount, sorted.
func (f *fixture) openExceptions() string {
	var open []string
	for _, e := range f.exceptions.listed {
		if e.resolved == nil {
			open = append(open, fmt.Sprint(e.Kind, ":", e.AmountMinor))
		}
	}
	slices.Sort(open)
	return strings.Join(open, " ")
}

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

func TestARecordIsForgottenAfterThePaymentMemory(t *testing.T) {
	f := newFixture(t)
	f.post(camt("053", "s", "7 CRDT")...)
	f.Now = f.Now.Add(testSettings.PaymentMemory + time.Second)
	f.post(camt("053", "s", "8 CRDT")...)
	if known, unpaired := len(f.records.known), len(f.records.duplicates.unpaired); known != 1 || unpaired != 1 {
		t.Errorf("%d records are known and %d unpaired; want 1 of each", known, unpaired)
	}
}
