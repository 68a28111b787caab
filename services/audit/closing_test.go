package audit

import (
	"context"
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/app/chengine"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/reports"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/audit/internal/books"
	"github.com/remit-gateway/remit/services/audit/internal/projection"
	"github.com/remit-gateway/remit/services/audit/internal/queries"
)

func TestMain(m *testing.M) {
	chengine.BecomeChild()
	os.Exit(m.Run())
}

// projectedBooks is a booksFixture whose commits also go to a real log, and from there to a real ClickHouse.
type projectedBooks struct {
	*booksFixture
	service *audit
	// stored is how many commits the real log has.
	stored int
	// last is the position of the real log's last commit on each subject.
	last map[string]uint64
}

func startProjectedBooks(t *testing.T) *projectedBooks {
	engine := testbed.Must(chengine.New(chengine.DefaultLibrary(), t.TempDir(), "password"))
	log := testbed.StartNATS(t).Journal()
	conn := testbed.Must(projection.Connect(engine.WriterDSN, "", nil))
	service := &audit{projector: projection.New(projection.Config{
		Log: log, Conn: conn, OverHTTP: true, Engine: engine,
		RegistryAt: func(ctx context.Context, position uint64) (*catalog.Catalog, error) {
			registry := catalog.New()
			return registry, log.Read(ctx, journal.Everything, 1, position, registry.Observe)
		},
	})}
	service.Log = log
	service.views = queries.Views{Reader: service.projector.NewReader(conn)}
	var running sync.WaitGroup
	running.Go(func() { engine.Run(t.Context()) })
	running.Go(func() { _ = service.projector.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return &projectedBooks{booksFixture: newBooksFixture(t), service: service, last: map[string]uint64{}}
}

// project stores the new commits, and waits until ClickHouse has them.
func (b *projectedBooks) project() {
	ctx := b.t.Context()
	for _, commit := range b.Commits[b.stored:] {
		b.last[commit.Subject] = testbed.Must(b.service.Log.Append(ctx, commit, b.last[commit.Subject]))
	}
	b.stored = len(b.Commits)
	if err := b.service.projector.Await(ctx, uint64(b.stored)); err != nil {
		b.t.Fatal(err)
	}
}

// draft projects the log, and returns what a plan would lock.
func (b *projectedBooks) draft(plan closingPlan) (api.ClosingPreview, error) {
	b.project()
	return b.service.draftClosing(b.t.Context(), &plan)
}

// draftJournal is draft without the open items, whose query takes as long as the journal's.
func (b *projectedBooks) draftJournal(plan closingPlan) api.ClosingPreview {
	b.project()
	costs := testbed.Must(b.service.journalOf(b.t.Context(), &plan))
	draft := draftOf(plan, string(costs.CSV()))
	draft.Totals = costs.Totals()
	return draft
}

func (b *projectedBooks) report(name, tenant string, since, until time.Time) api.Report {
	request := commands.ReportRequest{Page: commands.Page{Limit: api.MaxReportRows}, Span: commands.Span{Since: since, Until: until}}
	report, err := b.service.views.Report(b.t.Context(), testbed.Must(reports.Find(name)), tenant, request)
	if err != nil {
		b.t.Errorf("%s: %v", name, err)
	}
	return report
}

// costReports returns the rows of every report about cost, for one month. It runs the reports together, because most of
// their time goes into planning, which takes one core.
func (b *projectedBooks) costReports(closed *events.MonthClosed) string {
	results := make([]string, len(reports.All))
	end := books.Month(closed.Month).End()
	var running sync.WaitGroup
	for i, report := range reports.All {
		if strings.Contains(report.SQL(reports.Bounds{}), "adjustment_for") {
			running.Go(func() {
				results[i] = fmt.Sprintln(report.Name, b.report(report.Name, closed.Tenant, end.AddDate(0, -1, 0), end).Rows)
			})
		}
	}
	running.Wait()
	return strings.Join(results, "")
}

// selectText returns the rows of a query that selects one string.
func (b *projectedBooks) selectText(query string) (rows []string) {
	testbed.Check(b.t, b.service.projector.Conn.QueryRow(b.t.Context(), "SELECT arraySort(groupArray(*)) FROM ("+query+")").Scan(&rows))
	return rows
}

// costRows returns every row of the views that the reports read: its month, its tenant, and then all of its columns.
func (b *projectedBooks) costRows() []string {
	const row = "SELECT concatWithSeparator(' ', formatDateTime(period, '%Y-%m'), tenant, toString(tuple(*))) FROM "
	return b.selectText(row + "remit.call_costs UNION ALL " + row + "remit.purchase_costs")
}

// lockedBy returns those of the costRows that a closing has locked.
func lockedBy(closed *events.MonthClosed, rows []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(rows), func(row string) bool {
		cells := strings.SplitN(row, " ", 3)
		return cells[0] > closed.Month || (closed.Tenant != "" && closed.Tenant != cells[1])
	}), "\n")
}

// scaled returns a decimal multiplied by ten to a power, which must make it a whole number.
func scaled(decimal string, digits int) int64 {
	number, _ := new(big.Rat).SetString(fmt.Sprintf("%se%d", decimal, digits))
	return number.Num().Int64()
}

// Months are closed for single tenants and for all, while calls and payments of every age keep changing, even between
// the moment that a closing covers and the moment at which it is recorded.
func TestClosedMonthsNeverChangeAndEveryCostCountsOnce(t *testing.T) {
	t.Parallel()
	b := startProjectedBooks(t)
	s := &simulation{Log: b.Log, random: rand.New(rand.NewPCG(22, 1)), accrued: map[string]int{}}
	locked := map[*events.MonthClosed]string{}
	closeMonth := func(tenant, month string) {
		plan := b.mustPlan(tenant, month)
		s.run(15)
		draft := b.draftJournal(plan)
		s.run(5)
		closed := b.mustClose(plan, draft)
		s.closings = append(s.closings, closed)
		b.project()
		locked[closed] = lockedBy(closed, b.costRows())
		checkTotals(t, s, closed)
	}
	// Each line has the closings of one month, from January on. A closing without a tenant is of all of them.
	for _, closings := range [][]string{
		{},
		{"acme 2026-01"},
		{"acme 2026-02", " 2026-01"},
		{" 2026-02", "globex 2026-03", " 2026-03"},
	} {
		s.run(120)
		for _, closing := range closings {
			tenant, month, _ := strings.Cut(closing, " ")
			closeMonth(tenant, month)
		}
		s.run(20)
		s.Now = books.Month(monthOf(s.Now)).End()
		b.Apply(booksPolicy + "accounting: {cost_centres: [{agent: helper, cost_centre: from-" + monthOf(s.Now) + "}]}")
	}
	march := s.closings[len(s.closings)-1]
	marchReports := b.costReports(march)
	s.run(150)

	b.project()
	rows := b.costRows()
	for closed, want := range locked {
		if got := lockedBy(closed, rows); got != want || want == "" {
			t.Errorf("the rows of %s for %q are\n%s\nbut when it was closed they were\n%s", closed.Month, closed.Tenant, got, want)
		}
	}
	checkPeriods(t, s, b)
	checkBalances(t, s, b)

	testbed.Check(t, b.service.projector.Rebuild(t.Context()))
	b.project()
	expectRows(t, "the costs after a rebuild", b.costRows(), rows)
	if got := b.costReports(march); got != marchReports {
		t.Errorf("March's reports are\n%s\nbut they were\n%s", got, marchReports)
	}
}

// The checks share a ClickHouse, which is slow to start. They have different tenants.
func TestOpenItemsAndAccruals(t *testing.T) {
	t.Parallel()
	b := startProjectedBooks(t)
	checkOpenItems(t, b)
	checkAccruals(t, b)
	checkBookingDays(t, b)
	checkSumsBelowZero(t, b)
}

func checkOpenItems(t *testing.T, b *projectedBooks) {
	allow := func(tenant, name string, operation api.Operation) events.CallRef {
		ref := events.CallRef{CallID: ident.NewAt("call_", b.Now), IntentKey: events.IntentKey{KeyID: "agent", IntentID: name}, Tenant: tenant}
		b.Append(events.Authorization, &events.IntentCleared{Call: events.Call{CallRef: ref, Operation: operation, RegistryVersion: b.Version}})
		b.Append(events.Ledger, &events.BudgetReserved{CallRef: ref, HoldUSD: api.Dollar / 4})
		return ref
	}
	issue := func(nonce string, rail api.Rail) events.TokenRef {
		ref := events.TokenRef{Nonce: nonce, TaskRef: events.TaskRef{Tenant: "acme", TaskID: "stock"}, CallID: allow("acme", nonce, "spend").CallID}
		b.Append(events.Issuer, &events.TokenIssued{TokenRef: ref, Rail: rail, Currency: "EUR", AmountCeilingMinor: 900, MaxUses: 1})
		return ref
	}
	use := func(nonce string, rail api.Rail) {
		b.Append(events.Issuer, &events.TokenUsed{TokenRef: issue(nonce, rail), Use: events.Use{AmountMinor: 750}})
	}
	charge := func(id string, chargedAt time.Time, day string) {
		record := events.Record{Settlement: api.Settlement{SettlementID: id, Type: api.Charge, AmountMinor: 300, Currency: "JPY", ChargedAt: chargedAt}}
		record.Booking.Day = day
		b.Append(events.Reconciliation, &events.SettlementRecorded{Record: record}, &events.ExceptionRaised{
			Discrepancy: api.Discrepancy{ExceptionID: id, Kind: api.OverTolerance, TaskID: "rent", SettlementID: id, AmountMinor: 300, Currency: "JPY"},
		})
	}

	january := b.Now
	held := allow("acme", "held", "")
	disputed, confirmed := allow("acme", "disputed", ""), allow("acme", "confirmed", "")
	b.Append(events.Ledger,
		&events.BudgetSettled{CallRef: disputed, Outcome: api.OutcomeSuccess, CostUSD: 9 * api.Dollar, Disputed: true},
		&events.BudgetSettled{CallRef: confirmed, Outcome: api.OutcomeSuccess, CostUSD: 9 * api.Dollar, Disputed: true},
		&events.CostCorrected{Call: events.Call{CallRef: confirmed}, CostUSD: 9 * api.Dollar, Confirms: true})
	issue("unused", api.RailDirect)
	use("waiting", api.RailBank)
	use("exported", api.RailBank)
	b.Append(events.Issuer, &events.TransfersExported{Nonces: []string{"exported"}})
	for i := range api.MaxOpenItems + 1 {
		allow("globex", fmt.Sprint(i), "")
	}
	b.Now = january.AddDate(0, 0, 3)
	charge("january", january, "")
	charge("february", b.Now, "")
	charge("february at the bank", time.Date(2026, time.January, 31, 23, 0, 0, 0, time.UTC), "2026-02-01")
	allow("acme", "february", "")
	use("february", api.RailDirect)
	b.Now = january.AddDate(0, 2, 0)

	_, err := b.draft(b.mustPlan("", "2026-02"))
	expectError(t, "February before January", err, "2026-01 has costs; close it first. To see them, run: remit close 2026-01 --dry-run")

	globex := b.mustPlan("globex", "2026-01")
	draft := testbed.Must(b.draft(globex))
	if open := draft.Open; len(open) != 1 || open[0].Count != api.MaxOpenItems+1 || len(open[0].Items) != api.MaxOpenItems {
		t.Errorf("globex has the open items %v", open)
	}
	b.mustClose(globex, draft)

	want := fmt.Sprintf("[{disputed_cost 1 [{acme %s 9 USD  }]} {exception 1 [{ january 300 JPY over_tolerance rent}]} "+
		"{held_call 1 [{acme %s 0.25 USD  }]} {uncharged_use 1 [{acme exported 7.50 EUR  stock}]} "+
		"{unexported_transfer 1 [{acme waiting 7.50 EUR  stock}]}]", disputed.CallID, held.CallID)
	if got := fmt.Sprint(testbed.Must(b.draft(b.mustPlan("", "2026-01"))).Open); got != want {
		t.Errorf("the other tenants have the open items\n%s\nwant\n%s", got, want)
	}
}

// checkTotals compares a statement with the model. A cost is in the statement of the first closing that locks its period.
func checkTotals(t *testing.T, s *simulation, closed *events.MonthClosed) {
	want := map[string]int64{}
	// roundings has the sums of model and tool costs that the journal rounds separately.
	roundings := map[[3]string]int64{}
	for _, c := range s.changes {
		period := s.periodOf(c)
		first := slices.IndexFunc(s.closings, func(other *events.MonthClosed) bool {
			return (other.Tenant == "" || other.Tenant == c.tenant) && other.Month >= period
		})
		switch {
		case first < 0 || s.closings[first] != closed || !strings.Contains(c.measure, " "):
		case strings.HasSuffix(c.measure, " USD"):
			roundings[[3]string{c.measure, c.tenant, c.month}] += c.amount
		default:
			want[c.measure] += c.amount
		}
	}
	for key, nanos := range roundings {
		want[key[0]] += scaled(big.NewRat(nanos, int64(api.Dollar)).FloatString(2), 2)
	}
	got := map[string]int64{}
	for _, total := range closed.Totals {
		digits, _ := money.Digits(total.Currency)
		got[string(total.Kind)+" "+total.Currency] = scaled(total.Amount, digits)
	}
	expectSums(t, "the statement of "+closed.Month+" "+closed.Tenant, got, want)
}

// checkPeriods compares the reports over all time with the model, by period, tenant and the month that is adjusted.
func checkPeriods(t *testing.T, s *simulation, b *projectedBooks) {
	want := map[string]int64{}
	lateMeasures := map[string]bool{}
	for _, c := range s.changes {
		period, adjusts := s.periodOf(c), ""
		measure := c.measure[strings.IndexByte(c.measure, ' ')+1:]
		if period != c.month {
			adjusts = c.month
			lateMeasures[measure] = true
		}
		if measure == "tokens" {
			want[fmt.Sprintln(adjusts, measure)] += c.amount
		} else {
			want[fmt.Sprintln(period, c.tenant, adjusts, measure)] += c.amount
		}
	}
	if len(lateMeasures) != 6 {
		t.Errorf("the simulation has adjustments only of %v", lateMeasures)
	}

	got := map[string]int64{}
	eachRow := func(name string, visit func(cell func(string) string)) {
		report := b.report(name, "", time.Time{}, s.Now.Add(time.Hour))
		for _, row := range report.Rows {
			visit(func(column string) string { return row[slices.Index(report.Columns, column)] })
		}
	}
	eachRow("chargeback", func(cell func(string) string) {
		key := func(measure string) string {
			return fmt.Sprintln(cell("month"), cell("tenant"), cell("adjustment_for"), measure)
		}
		got[key("USD")] += scaled(cell("cost_usd"), 9)
		got[key("calls")] += scaled(cell("calls"), 0)
		got[key("purchases")] += scaled(cell("purchases"), 0)
		got[key(cell("currency"))] += scaled(cell("spent_minor"), 0)
	})
	eachRow("purchases", func(cell func(string) string) {
		if isNotBilled := cell("task_id") == ""; isNotBilled {
			got[fmt.Sprintln(cell("time")[:7], cell("tenant"), cell("adjustment_for"), cell("currency"))] += scaled(cell("spent_minor"), 0)
		}
	})
	eachRow("cost-by-model", func(cell func(string) string) {
		got[fmt.Sprintln(cell("adjustment_for"), "tokens")] += scaled(cell("tokens_out"), 0)
	})
	expectSums(t, "the reports", got, want)
}

// checkBalances compares each token's accruals, and its row in the view payments, with the ledger's count. It has
// ClickHouse compile the expressions at once, as it would for a query that is run often.
func checkBalances(t *testing.T, s *simulation, b *projectedBooks) {
	if len(s.accrued) != 4 {
		t.Errorf("the simulation changes accruals only by %v", s.accrued)
	}
	var want []string
	for _, token := range s.tokens {
		held, spent := token.balance.Counts()
		want = append(want, fmt.Sprint(token.Nonce, " ", held, spent, token.accrued, token.purchases))
	}
	expectRows(t, "the tokens", b.selectText(`
		SELECT concatWithSeparator(' ', nonce, held_minor, spent_minor, accrued, counted) FROM remit.payments LEFT JOIN (
			SELECT call_id, sumIf(amount_minor, type = 'accrual') AS accrued, sum(purchases) AS counted FROM remit.purchase_costs GROUP BY call_id
		) AS costs USING call_id SETTINGS min_count_to_compile_expression = 0`), want)
}

// expectRows compares rows in any order.
func expectRows(t *testing.T, what string, got, want []string) {
	t.Helper()
	got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))
	if !slices.Equal(got, want) {
		t.Errorf("%s are\n%s\nwant\n%s", what, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func expectSums(t *testing.T, what string, got, want map[string]int64) {
	t.Helper()
	all := maps.Clone(got)
	maps.Copy(all, want)
	for key := range all {
		if got[key] != want[key] {
			t.Errorf("in %s, %q is %d; want %d", what, key, got[key], want[key])
		}
	}
}
