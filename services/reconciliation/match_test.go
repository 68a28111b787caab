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

// rig drives the rules as the runner does, with a log in memory and a clock that the test moves.
type rig struct {
	t *testing.T
	*testbed.Log
	*state
}

func newRig(t *testing.T) *rig {
	r := &rig{t, testbed.NewLog(), newState(testSettings)}
	r.read(r.Append(events.Ledger, &events.TaskOpened{TaskRequest: api.TaskRequest{Tenant: "acme", TaskID: "task", Currency: "EUR"}}))
	return r
}

func (r *rig) read(commit *events.Commit) {
	if commit.Subject == events.Reconciliation.Subject() {
		testbed.Must(0, commit.Each(r.state.Apply))
	}
	testbed.Must(0, r.Observe(commit))
}

func (r *rig) react() {
	for data := r.Due(r.Now); data != nil; data = r.Due(r.Now) {
		r.read(r.Append(events.Reconciliation, data))
	}
}

func (r *rig) restart() {
	r.state = newState(testSettings)
	for _, commit := range r.Commits {
		r.read(commit)
	}
	r.react()
}

func nonce(letter string) string { return strings.Repeat(letter, 26) }

func refOf(letter string) events.TokenRef {
	return events.TokenRef{Nonce: nonce(letter), TaskRef: events.TaskRef{Tenant: "acme", TaskID: "task"}, CallID: "call_" + letter}
}

func (r *rig) issue(letter string, uses int64) {
	r.read(r.Append(events.Issuer, &events.TokenIssued{
		TokenRef: refOf(letter), Rail: api.RailBank, Currency: "EUR", AmountCeilingMinor: 100_000, MaxUses: uses, NotBefore: r.Now, NotAfter: r.Now.Add(time.Hour),
	}))
}

func (r *rig) use(letter, useID string, amount int64) {
	r.read(r.Append(events.Issuer, &events.TokenUsed{TokenRef: refOf(letter), Use: events.Use{UseID: useID, AmountMinor: amount}, SettleBy: r.Now.Add(time.Hour)}))
}

// post leaves what follows from the records to react, as a crash would.
func (r *rig) post(records ...events.Record) {
	for _, record := range records {
		if taken := testbed.Must(r.take(origin{by: events.Actor{KeyID: "k"}, rail: api.RailBank}, &record)); taken != nil {
			r.read(r.Append(events.Reconciliation, taken))
		}
	}
}

func (r *rig) open() string {
	var kinds []string
	for _, e := range r.exceptions.listed {
		if e.resolved == nil {
			kinds = append(kinds, fmt.Sprint(e.Kind, ":", e.AmountMinor))
		}
	}
	slices.Sort(kinds)
	return strings.Join(kinds, " ")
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

func TestABanksReportsComeToTheSameInAnyOrderAndHoweverOften(t *testing.T) {
	for name, each := range map[string]struct {
		files       [][]events.Record
		spent, open string
	}{
		"one booking in both": {[][]events.Record{camt("054", "n", "5 DBIT A=5"), camt("053", "s", "5 DBIT A=5"), camt("053", "again", "5 DBIT A=5")}, "500 0", ""},
		"two equal charges": {
			[][]events.Record{camt("054", "n1", "5 DBIT A=5"), camt("054", "n2", "5 DBIT A=5"), camt("053", "s", "5 DBIT A=5", "5 DBIT A=5")},
			"1000 0", "duplicate_charge:500",
		},
		"a lump sum and its details": {[][]events.Record{camt("054", "n", "8 DBIT A=5 B=3"), camt("053", "s", "8 DBIT")}, "500 300", ""},
		"a batch and single notices": {
			[][]events.Record{camt("054", "n1", "5 DBIT A=5"), camt("054", "n2", "3 DBIT B=3"), camt("053", "s", "8 DBIT A=5 B=3")}, "500 300", "",
		},
		"a rogue of the same amount": {
			[][]events.Record{camt("054", "n", "5 DBIT A=5"), camt("053", "s", "5 DBIT", "5 DBIT A=5")}, "500 0", "unauthorized_charge:500",
		},
		"one rogue in both":     {[][]events.Record{camt("054", "n", "9 DBIT"), camt("053", "s", "9 DBIT", "7 CRDT")}, "0 0", "unauthorized_charge:900"},
		"a return":              {[][]events.Record{camt("053", "s", "5 DBIT A=5"), camt("054", "n", "5 CRDT-reversal A=5")}, "0 0", ""},
		"a reversal of a debit": {[][]events.Record{camt("053", "s", "5 DBIT A=5", "5 DBIT-reversal A=5")}, "1000 0", "duplicate_charge:500"},
	} {
		for seed := range uint64(20) {
			r, random := newRig(t), rand.New(rand.NewPCG(seed, 0))
			r.issue("A", 1)
			r.issue("B", 1)
			for _, at := range random.Perm(2 * len(each.files)) {
				if r.post(each.files[at/2]...); random.IntN(2) == 0 {
					r.restart()
				}
				r.react()
			}
			_, first := r.tokens[nonce("A")].Counts()
			_, second := r.tokens[nonce("B")].Counts()
			if got := fmt.Sprint(first, second); got != each.spent || r.open() != each.open {
				t.Errorf("%s, seed %d: spent %s, and open %q", name, seed, got, r.open())
			}
		}
	}
}

func TestUsesChargesAndRefundsComeToTheSameInAnyOrder(t *testing.T) {
	for seed := range uint64(200) {
		r, random := newRig(t), rand.New(rand.NewPCG(seed, 0))
		r.issue("A", 3)
		record := func(id string, kind api.SettlementType, amount int64) func() {
			return func() {
				r.post(events.Record{Settlement: api.Settlement{SettlementID: id, Type: kind, Nonce: nonce("A"), AmountMinor: amount, Currency: "EUR"}})
			}
		}
		steps := []func(){
			func() { r.use("A", "1", 100) }, func() { r.use("A", "2", 200) }, func() { r.use("A", "3", 400) },
			record("1", api.Charge, 100), record("2", api.Charge, 200), record("1", api.Refund, 50), record("1", api.Charge, 100),
			func() { r.Now = r.Now.Add(2 * time.Hour) }, r.restart,
		}
		order := random.Perm(len(steps))
		for _, at := range order {
			steps[at]()
			r.react()
		}
		r.Now = r.Now.Add(2 * time.Hour)
		r.react()
		// A charge that comes before its own use stands for another, so then only the number that are missing is known.
		place := func(step int) int { return slices.Index(order, step) }
		missing := "^missing_charge:400$"
		if min(place(3), place(6)) < place(0) || place(4) < place(1) {
			missing = `^missing_charge:\d+$`
		}
		if _, spent := r.tokens[nonce("A")].Counts(); spent != 650 || !regexp.MustCompile(missing).MatchString(r.open()) {
			t.Fatalf("in the order %v: spent %d, and open %q", order, spent, r.open())
		}
	}
}

func TestARecordIsForgottenAfterThePaymentMemory(t *testing.T) {
	r := newRig(t)
	r.post(camt("053", "s", "7 CRDT")...)
	r.Now = r.Now.Add(testSettings.PaymentMemory + time.Second)
	r.post(camt("053", "s", "8 CRDT")...)
	if got := fmt.Sprint(len(r.records.known), len(r.records.twins.waiting)); got != "1 1" {
		t.Errorf("records and twins: %s", got)
	}
}
