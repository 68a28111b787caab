package projection

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/app/chengine"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/schemas"
)

func TestMain(m *testing.M) {
	chengine.BecomeChild()
	os.Exit(m.Run())
}

// testServer is a real ClickHouse that projectors use as an external server.
type testServer struct {
	store
	engine  *chengine.Engine
	analyst clickhouse.Conn
}

func startServer(t testing.TB) testServer {
	t.Helper()
	engine := testbed.Must(chengine.New(chengine.DefaultLibrary(), t.TempDir(), "password"))
	if err := engine.Err(); err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	running.Go(func() { engine.Run(t.Context()) })
	t.Cleanup(running.Wait)
	server := testServer{
		store:   store{conn: testbed.Must(Connect(engine.WriterDSN, "", nil)), overHTTP: true},
		engine:  engine,
		analyst: testbed.Must(Connect(engine.AnalystDSN, Database, nil)),
	}
	testbed.Eventually(t, "ClickHouse answers", func() bool { return server.conn.Ping(t.Context()) == nil })
	return server
}

// exec runs statements as the database's owner.
func (s testServer) exec(t testing.TB, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		if err := s.conn.Exec(t.Context(), statement); err != nil {
			t.Fatalf("%s: %v", statement, err)
		}
	}
}

// text returns the single value that a query selects.
func (s testServer) text(t testing.TB, query string) (value string) {
	t.Helper()
	testbed.Check(t, s.conn.QueryRow(t.Context(), "SELECT ifNull(toString(("+query+")), '')").Scan(&value))
	return value
}

// createSchema creates the tables and the views in an empty database.
func (s testServer) createSchema(t testing.TB) {
	t.Helper()
	testbed.Must(s.migrate(t.Context(), schemaVersion{}, schemas.Migrations()))
	testbed.Check(t, s.createViews(t.Context()))
}

// markTables changes a table in a way that the check allows on an external server, and that a rebuild undoes.
func (s testServer) markTables(t *testing.T) {
	t.Helper()
	s.exec(t, "ALTER TABLE remit.call_rows MODIFY COMMENT 'marked'")
}

// wasRebuilt reports whether the tables have been replaced since markTables.
func (s testServer) wasRebuilt(t *testing.T) bool {
	t.Helper()
	return s.text(t, "SELECT comment FROM system.tables WHERE database = 'remit' AND name = 'call_rows'") != "marked"
}

// start starts a projector on the server.
func (s testServer) start(t *testing.T, log *journal.Journal) testProjector {
	return startProjector(t, s.engine.WriterDSN(), Config{Log: log})
}

// project runs a projector until it has caught up with the log, and returns the contents of the views.
func (s testServer) project(t *testing.T, log *journal.Journal) string {
	t.Helper()
	projector := s.start(t, log)
	defer projector.stop()
	return projector.firstAnswer()
}

// expectSampleLog checks, as an analyst, that the views show what sampleLog holds.
func (s testServer) expectSampleLog(t *testing.T, when string) {
	t.Helper()
	const calls = "SELECT intent_id, decision, reason, risk_tier, outcome, held_usd, cost_usd, estimated FROM tool_calls ORDER BY intent_id"
	for query, want := range map[string]string{
		calls: "first,allow,,read_only,expired,0,7,true " +
			"overtaken,allow,,reversible_write,,7,0,false " +
			"second,allow,,read_only,error,0,0.000000001,false",
		"SELECT count(), countIf(void) FROM events":                              "17,2",
		"SELECT allowed, open, cost_usd FROM runs":                               "3,1,7.000000001",
		"SELECT day, cost_usd FROM cost_daily":                                   "2026-01-30,7.000000001",
		"SELECT sum(allowed), sum(cost_usd), sum(estimated_usd) FROM call_costs": "3,7.000000001,7",
		"SELECT count() FROM admin_actions":                                      "3",
	} {
		stream := testbed.Must(s.analyst.QueryFormat(t.Context(), "CSV", query))
		result, err := io.ReadAll(stream)
		_ = stream.Close()
		got := strings.Join(strings.Fields(strings.ReplaceAll(string(result), `"`, "")), " ")
		if err != nil || got != want {
			t.Errorf("%s, %s\ngives %s (%v)\nwant  %s", when, query, got, err, want)
		}
	}
}

// testProjector is a running Projector.
type testProjector struct {
	*Projector
	t    *testing.T
	stop func()
}

// startProjector runs a projector, and any other given functions, until it is stopped or the test ends.
func startProjector(t *testing.T, dsn string, config Config, alongside ...func(context.Context)) testProjector {
	config.OverHTTP = true
	config.Conn = testbed.Must(Connect(func() string { return dsn }, "", nil))
	config.LostEventsDir = filepath.Join(t.TempDir(), "lost")
	config.RegistryAt = func(ctx context.Context, position uint64) (*catalog.Catalog, error) {
		registry := catalog.New()
		return registry, config.Log.Read(ctx, journal.Everything, 1, position, registry.Observe)
	}
	projector := New(config)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = projector.Run(ctx) })
	for _, run := range alongside {
		running.Go(func() { run(ctx) })
	}
	stop := func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return testProjector{Projector: projector, t: t, stop: stop}
}

// startEmbedded runs a projector with an embedded engine that keeps its files in dir. Stopping it kills the engine, so
// a stop leaves the same files as a crash.
func startEmbedded(t *testing.T, log *journal.Journal, dir string) testProjector {
	engine := testbed.Must(chengine.New(chengine.DefaultLibrary(), dir, "password"))
	return startProjector(t, engine.WriterDSN(), Config{Log: log, Engine: engine}, engine.Run)
}

// contents returns every row of every view, read the way that a request reads.
func (p testProjector) contents() (string, error) {
	ctx := p.t.Context()
	var queries []string
	for _, view := range schemas.Views() {
		queries = append(queries, fmt.Sprintf("SELECT '%[1]s ' || toString(tuple(*)) AS row FROM remit.%[1]s", view))
	}
	// These two use indexes, and so show damage to those.
	queries = append(queries,
		"SELECT toString(count()) FROM remit.events WHERE run_id = 'r' AND position > 2",
		"SELECT toString(count()) FROM remit.calls WHERE run_id = 'r' AND time > '2026-01-30'")
	if err := p.Await(ctx, testbed.Must(p.Log.Last(ctx, journal.Everything))); err != nil {
		return "", err
	}
	result, err := p.NewReader(p.Conn).QueryFormat(ctx, "TSV", "SELECT * FROM ("+strings.Join(queries, " UNION ALL ")+") ORDER BY ALL")
	if err != nil {
		return "", err
	}
	defer result.Close()
	rows, err := io.ReadAll(result)
	return string(rows), err
}

// firstAnswer retries contents until it succeeds. A reader may be given errors, but the first answer that it gets must
// be right.
func (p testProjector) firstAnswer() (rows string) {
	p.t.Helper()
	var lastMessage string
	testbed.Eventually(p.t, "ClickHouse answers", func() bool {
		var err error
		rows, err = p.contents()
		if err != nil && err.Error() != lastMessage {
			lastMessage = err.Error()
			p.t.Log(lastMessage)
		}
		return err == nil
	})
	return rows
}

func (p testProjector) expect(want string) {
	p.t.Helper()
	if got := p.firstAnswer(); got != want {
		p.t.Errorf("the views hold\n%s\nwant\n%s", got, want)
	}
}

func policyWithTier(tier string) string {
	return "version: 1\ntools: [{tool_id: t, owner_team: o, execution_type: hosted, cost_per_call_usd: 7, rollback_owner: o, " +
		"risk_tier: " + tier + "}]"
}

// commitsToPolicyChange is how many commits of sampleLog there are up to and including its second policy.
const commitsToPolicyChange = 9

// sampleLog has the cases that are easy to project wrongly: two equal charges, a void denial of a call that is then
// allowed, a refusal that is not a decision, and an estimate that a later report replaces.
func sampleLog() *testbed.Log {
	log := testbed.NewLog()
	log.Apply(policyWithTier("read_only"))
	log.CreateKey("k", api.Grant{})
	newCall := func(intentID string) events.Call {
		key := events.IntentKey{KeyID: "k", IntentID: intentID}
		ref := events.CallRef{CallID: ident.NewAt("call_", log.Now), IntentKey: key, Tenant: "acme", RunID: "r"}
		return events.Call{CallRef: ref, Tool: "t", RegistryVersion: log.Version}
	}
	allow := func(call events.Call) {
		log.Append(events.Authorization, &events.IntentCleared{Call: call})
		log.Append(events.Ledger, &events.BudgetReserved{CallRef: call.CallRef, HoldUSD: 7 * api.Dollar})
	}
	first, second, overtaken, late := newCall("first"), newCall("second"), newCall("overtaken"), newCall("late")
	allow(first)
	allow(second)
	log.Append(events.Authorization, &events.IntentCleared{Call: late})
	log.Append(events.Ledger, &events.BudgetRefused{CallRef: late.CallRef, Reason: events.ReasonDeadlinePassed})
	log.Apply(policyWithTier("reversible_write"))
	log.Append(events.Authorization, &events.IntentDenied{Call: overtaken, Reason: api.ReasonUnknownTool})
	overtaken.RegistryVersion = log.Version
	allow(overtaken)
	log.Now = log.Now.Add(72 * time.Hour) // This is in the next month, and so in another partition.
	log.Append(events.Ledger,
		&events.BudgetExpired{CallRef: first.CallRef, CostUSD: 7 * api.Dollar},
		&events.BudgetExpired{CallRef: second.CallRef, CostUSD: 7 * api.Dollar})
	log.Append(events.Ledger, &events.BudgetSettled{CallRef: second.CallRef, Outcome: api.OutcomeError, CostUSD: 1})
	return log
}

// journalOf returns a real log that holds the commits.
func journalOf(t *testing.T, commits []*events.Commit) *journal.Journal {
	log := testbed.StartNATS(t).Journal()
	appendTo(t, log, commits...)
	return log
}

func appendTo(t *testing.T, log *journal.Journal, commits ...*events.Commit) {
	for _, commit := range commits {
		previous := testbed.Must(log.Last(t.Context(), commit.Subject))
		testbed.Must(log.Append(t.Context(), commit, previous))
	}
}
