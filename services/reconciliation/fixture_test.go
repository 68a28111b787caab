package reconciliation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/testbed"
)

const (
	ourIBAN, shopIBAN, landlordIBAN = "NL91ABNA0417164300", "DE89370400440532013000", "FR1420041010050500013M02606"

	otherIBAN = "BE68539007547034"

	testPolicy = `
version: 1
tenants: [{tenant_id: acme}, {tenant_id: globex}]
merchants: [{merchant_id: shop, category: office}]
spending:
  issuer: acme
  currencies: [{currency: EUR}, {currency: USD, tolerance_minor: 0, tolerance_basis_points: 100}]
  other_debits:
    - {name: rent, payee: fr14 2004 1010 0505 0001 3m02 606}
    - {name: coffee, text: Coffee beans, max_minor: 5000}
rails:
  bank:
    debtor: {name: Acme, iban: ` + ourIBAN + `}
    payees: [{merchant_id: shop, name: Shop, iban: ` + shopIBAN + `}]
`
)

var testSettings = Settings{PaymentMemory: 1000 * time.Hour}

// fixture drives the rules as the runner does, with a log in memory and a clock that the test moves.
type fixture struct {
	t *testing.T
	*testbed.Log
	*state
	currency string
}

func newFixture(t *testing.T) *fixture { return newFixtureIn(t, "EUR") }

// newFixtureIn returns a fixture whose task is in a currency. The key "k" may reconcile.
func newFixtureIn(t *testing.T, currency string) *fixture {
	f := &fixture{t: t, Log: testbed.NewLog(), state: newState(testSettings), currency: currency}
	f.fold(f.Log.Apply(testPolicy))
	f.fold(f.CreateKey("k", api.Grant{Scopes: []string{"admin:reconcile"}}))
	f.fold(f.Append(events.Ledger, &events.TaskOpened{TaskRequest: api.TaskRequest{Tenant: "acme", TaskID: "task", Currency: currency}}))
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
		MerchantID:         "shop",
		Currency:           f.currency,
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
func (f *fixture) post(records ...events.Record) api.Reconciled { return f.postFor("", records...) }

func (f *fixture) postFor(tenant string, records ...events.Record) api.Reconciled {
	return f.postOn(api.RailBank, tenant, records...)
}

func (f *fixture) postOn(rail api.Rail, tenant string, records ...events.Record) (counts api.Reconciled) {
	sent := f.prepare(sender{by: events.Actor{KeyID: "k"}, rail: rail, tenant: tenant, seesAll: true}, records)
	for i := range sent.records {
		f.commit(testbed.Must(f.bookAndCount(sent.sender, &sent.records[i], &counts, f.Now)))
	}
	return counts
}

func (f *fixture) commit(caused []events.Data) {
	if len(caused) > 0 {
		f.fold(f.Append(events.Reconciliation, caused...))
	}
}

// spent returns what the token that a letter stands for has spent.
func (f *fixture) spent(letter string) int64 {
	_, spent := f.tokens[nonce(letter)].Counts()
	return spent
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

// pay issues a token for one use, and uses it, which closes it.
func (f *fixture) pay(letter string, amount int64) {
	f.issue(letter, 1)
	f.use(letter, "order", amount)
	f.fold(f.Append(events.Issuer, &events.TokenClosed{TokenRef: refOf(letter)}))
}

// settle books records, and commits what follows from them.
func (f *fixture) settle(records ...events.Record) api.Reconciled {
	defer f.commitDue()
	return f.post(records...)
}

// check compares what the token A has spent, and the open exceptions.
func (f *fixture) check(spent int64, open string) {
	f.t.Helper()
	if f.spent("A") != spent || f.openExceptions() != open {
		f.t.Errorf("spent %d, and open %q; want %d and %q", f.spent("A"), f.openExceptions(), spent, open)
	}
}

// books adds up the records that stand in the log, by type.
func (f *fixture) books() map[api.SettlementType]int64 {
	books := map[api.SettlementType]int64{}
	for _, commit := range f.Commits {
		for _, event := range testbed.Must(commit.Events()) {
			var totals []api.SettlementTotal
			switch data := event.Data.(type) {
			case *events.SettlementRecorded:
				totals = totalsOf(data, 1)
			case *events.SettlementWithdrawn:
				totals = totalsOf(&data.SettlementRecorded, -1)
			}
			for _, total := range totals {
				books[total.Type] += total.AmountMinor
				if books[total.Type] == 0 {
					delete(books, total.Type)
				}
			}
		}
	}
	return books
}

// record returns a record in euros with an id of its own. The letter stands for a token's nonce, unless it is "".
func record(id string, kind api.SettlementType, letter string, amount int64, changes ...func(*events.Record)) events.Record {
	made := events.Record{Settlement: api.Settlement{SettlementID: id, Type: kind, Nonce: nonce(letter), AmountMinor: amount, Currency: "EUR"}}
	for _, change := range changes {
		change(&made)
	}
	return made
}

// debit returns a part of a bank's entry.
func debit(letter string, amount int64, changes ...func(*events.Record)) events.Record {
	return record("", api.Charge, letter, amount, changes...)
}

func withFee(minor int64) func(*events.Record)  { return func(r *events.Record) { r.FeeMinor = minor } }
func withText(text string) func(*events.Record) { return func(r *events.Record) { r.Text = text } }
func paidTo(iban string) func(*events.Record)   { return func(r *events.Record) { r.Payee = iban } }
func forOrder(id string) func(*events.Record)   { return func(r *events.Record) { r.UseID = id } }

func exchangedFrom(minor int64, currency string) func(*events.Record) {
	return func(r *events.Record) { r.OriginalAmountMinor, r.OriginalCurrency = minor, currency }
}

// entry returns the records that the statement reader gives for an entry of our account with these parts.
func entry(source, id string, parts ...events.Record) []events.Record {
	var total int64
	for _, part := range parts {
		total += abs(part.AmountMinor)
	}
	signed := -total
	if payment.IsIncoming(&parts[0].Settlement) {
		signed = total
	}
	parts = slices.Clone(parts)
	through := map[string]int64{}
	var offset int64
	for i := range parts {
		part := &parts[i]
		day := cmp.Or(part.Booking.Day, "2026-01-30")
		through[part.Nonce] += abs(part.AmountMinor)
		part.SettlementID = fmt.Sprintf("%s/%s/%d/%d", source, id, part.AmountMinor, i)
		part.Account, part.ChargedAt, part.DateOnly = ourIBAN, testbed.Must(time.Parse(time.DateOnly, day)), true
		part.Booking = events.Booking{
			Entry: payment.EntryHash(ourIBAN, day, signed, part.Currency), Source: source, ID: id, Day: day,
			TotalMinor: total, ThroughMinor: through[part.Nonce], OffsetMinor: offset, More: i < len(parts)-1,
		}
		offset += abs(part.AmountMinor)
	}
	return parts
}

func bookedOn(day string) func(*events.Record) { return func(r *events.Record) { r.Booking.Day = day } }
func forTask(id string) func(*events.Record)   { return func(r *events.Record) { r.TaskID = id } }

func (f *fixture) railReports(reported events.Record) {
	f.fold(f.Append(events.Issuer, &events.RailReported{Rail: api.RailBank, Record: reported}))
	f.commitDue()
}

func (f *fixture) settleOn(rail api.Rail, tenant string, records ...events.Record) {
	f.postOn(rail, tenant, records...)
	f.commitDue()
}

func (f *fixture) summary() string {
	return fmt.Sprintf("books %v, spent %d, open %q", f.books(), f.spent("A"), f.openExceptions())
}

func (f *fixture) wantSummary(want string) {
	f.t.Helper()
	if got := f.summary(); got != want {
		f.t.Errorf("\n got %s\nwant %s", got, want)
	}
}

// inBothOrders compares the books after two files in either order. The token A is redeemed for 100.
func inBothOrders(t *testing.T, a, b []events.Record) {
	t.Helper()
	var got []string
	for _, files := range [][][]events.Record{{a, b}, {b, a}} {
		f := newFixture(t)
		f.pay("A", 100)
		f.settle(files[0]...)
		f.settle(files[1]...)
		got = append(got, f.summary())
	}
	if got[0] != got[1] {
		t.Errorf("\none order: %s\nthe other: %s", got[0], got[1])
	}
}
