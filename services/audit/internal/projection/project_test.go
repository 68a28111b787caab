package projection

import (
	"fmt"
	"io"
	"os"
	"slices"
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
)

func TestMain(m *testing.M) {
	chengine.BecomeChild()
	os.Exit(m.Run())
}

type reader struct {
	conn      clickhouse.Conn
	writerDSN string
}

func startClickHouse(t *testing.T) (warehouse, reader) {
	t.Helper()
	engine := testbed.Must(chengine.New(chengine.DefaultLibrary(), t.TempDir(), "password"))
	if err := engine.Fault(); err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	running.Go(func() { engine.Run(t.Context()) })
	t.Cleanup(running.Wait)
	store := warehouse{conn: testbed.Must(Connect(engine.WriterDSN(), "", nil))}
	testbed.Eventually(t, "ClickHouse answers", func() bool { return store.conn.Ping(t.Context()) == nil })
	return store, reader{testbed.Must(Connect(engine.AnalystDSN(), Database, nil)), engine.WriterDSN()}
}

func policyWith(tier string) string {
	return "version: 1\ntools: [{tool_id: t, owner_team: o, execution_type: hosted, cost_per_call_usd: 7, rollback_owner: o, risk_tier: " + tier + "}]"
}

// history has two equal charges, a void denial that is then allowed, a lapsed intent, and an estimate that is corrected.
func history() *testbed.Log {
	log := testbed.NewLog()
	log.Apply(policyWith("read_only"))
	log.CreateKey("k", api.Grant{})
	call := func(id string) events.Call {
		ref := events.CallRef{CallID: ident.NewAt("call_", log.Now), IntentKey: events.IntentKey{KeyID: "k", IntentID: id}, Tenant: "acme", RunID: "r"}
		return events.Call{CallRef: ref, Tool: "t", RegistryVersion: log.Version}
	}
	allow := func(call events.Call) {
		log.Append(events.Authorization, &events.IntentCleared{Call: call})
		log.Append(events.Ledger, &events.BudgetReserved{CallRef: call.CallRef, HoldUSD: 7 * api.Dollar})
	}
	first, twin, overtaken, lapsed := call("first"), call("twin"), call("overtaken"), call("lapsed")
	allow(first)
	allow(twin)
	log.Append(events.Authorization, &events.IntentCleared{Call: lapsed})
	log.Append(events.Ledger, &events.BudgetRefused{CallRef: lapsed.CallRef, Reason: events.ReasonDeadlinePassed})
	log.Apply(policyWith("reversible_write"))
	log.Append(events.Authorization, &events.IntentDenied{Call: overtaken, Reason: api.ReasonUnknownTool})
	overtaken.RegistryVersion = log.Version
	allow(overtaken)
	log.Now = log.Now.Add(72 * time.Hour) // the next month
	log.Append(events.Ledger, &events.BudgetExpired{CallRef: first.CallRef, CostUSD: 7 * api.Dollar}, &events.BudgetExpired{CallRef: twin.CallRef, CostUSD: 7 * api.Dollar})
	log.Append(events.Ledger, &events.BudgetSettled{CallRef: twin.CallRef, Outcome: api.OutcomeError, CostUSD: 1})
	return log
}

func (r reader) expect(t *testing.T, when string) {
	t.Helper()
	for sql, want := range map[string]string{
		"SELECT intent_id, decision, reason, risk_tier, outcome, held_usd, cost_usd, estimated FROM tool_calls ORDER BY intent_id": "" +
			"first,allow,,read_only,expired,0,7,true overtaken,allow,,reversible_write,,7,0,false twin,allow,,read_only,error,0,0.000000001,false",
		"SELECT count(), countIf(void) FROM events": "17,2",
		"SELECT allowed, open, cost_usd FROM runs":  "3,1,7.000000001",
		"SELECT day, cost_usd FROM cost_daily":      "2026-01-30,7.000000001",
		"SELECT count() FROM admin_actions":         "3",
	} {
		stream := testbed.Must(r.conn.QueryFormat(t.Context(), "CSV", sql))
		result, err := io.ReadAll(stream)
		_ = stream.Close()
		if got := strings.Join(strings.Fields(strings.ReplaceAll(string(result), `"`, "")), " "); err != nil || got != want {
			t.Errorf("%s, %s\ngives %s (%v)\nwant  %s", when, sql, got, err, want)
		}
	}
}

func TestEachEventCountsOnceHoweverItArrives(t *testing.T) {
	store, analyst := startClickHouse(t)
	ctx, log := t.Context(), history()
	exec := func(sql string) {
		if err := store.conn.Exec(ctx, sql); err != nil {
			t.Fatal(err)
		}
	}
	for range 2 {
		testbed.Check(t, store.migrate(ctx), store.createViews(ctx))
	}
	exec("SYSTEM STOP MERGES remit.call_rows")
	exec("SYSTEM STOP MERGES remit.event_rows")
	for i, each := range []struct{ size, packed int }{{100, 1}, {100, 3}, {1, 100}, {4, 100}, {100, 100}} {
		var batches []*shipment
		for at, registry := 0, catalog.New(); at < len(log.Commits); at++ {
			if at%each.size == 0 {
				batches = append(batches, store.newShipment(ctx))
			}
			last := batches[len(batches)-1]
			if testbed.Must(0, last.add(log.Commits[at], registry)); (at+1)%each.packed == 0 {
				testbed.Must(0, last.packFinished())
			}
		}
		if i < 3 { // or rows from before could hide one that is lost
			exec("TRUNCATE remit.call_rows")
			exec("TRUNCATE remit.event_rows")
		}
		for _, next := range slices.Backward(batches) {
			testbed.Must(0, next.send())
			next.close()
		}
		analyst.expect(t, fmt.Sprintf("after batches of %d, packed by %d, last first", each.size, each.packed))
	}
	exec("SYSTEM START MERGES remit.call_rows")
	exec("OPTIMIZE TABLE remit.call_rows FINAL")
	analyst.expect(t, "after merging")
}

func TestRowsThatWereDeletedComeBackOnAServerThatSkipsRepeatedInserts(t *testing.T) {
	store, analyst := startClickHouse(t)
	log := history()
	testbed.Check(t, store.migrate(t.Context()), store.createViews(t.Context()))
	for _, change := range []string{"MODIFY SETTING non_replicated_deduplication_window = 100", "DELETE WHERE 1 SETTINGS mutations_sync = 1"} {
		for _, table := range []string{"call_rows", "event_rows"} {
			testbed.Check(t, store.conn.Exec(t.Context(), "ALTER TABLE remit."+table+" "+change))
		}
		all, registry := store.newShipment(t.Context()), catalog.New()
		for _, commit := range log.Commits {
			testbed.Check(t, all.add(commit, registry))
		}
		testbed.Check(t, all.send())
		all.close()
		analyst.expect(t, "after "+change)
	}
}

func TestOnAnOutsideServerTheProjectionResumesRepairsItselfAndLeavesAnotherLogsRowsAlone(t *testing.T) {
	t.Parallel()
	store, analyst := startClickHouse(t)
	exec := func(sql string) { testbed.Check(t, store.conn.Exec(t.Context(), sql)) }
	project := func(log *journal.Journal) (contents string) {
		r := runProjector(t, Config{Log: log, DSN: analyst.writerDSN})
		defer r.stop()
		return r.firstAnswer()
	}
	source := history().Commits
	log := journalOf(t, source[:9]) // it stops just after the policy has changed
	early := project(log)
	appendTo(t, log, source[9:]...)
	exec("ALTER TABLE remit.call_rows MODIFY COMMENT 'the operator was here'")
	project(log)
	analyst.expect(t, "after a restart")
	var comment string
	testbed.Check(t, store.conn.QueryRow(t.Context(), "SELECT comment FROM system.tables WHERE name = 'call_rows'").Scan(&comment))
	if comment == "" {
		t.Error("a whole projection was rebuilt")
	}

	for _, loss := range []string{"DROP DATABASE remit SYNC", "ALTER TABLE remit.call_rows DROP PARTITION 202601", "ALTER TABLE remit.call_rows DROP COLUMN purchase"} {
		exec(loss)
		project(log)
		analyst.expect(t, "after "+loss)
	}

	testbed.Check(t, store.drop(t.Context()), store.migrate(t.Context()))
	if err := analyst.conn.QueryRow(t.Context(), "SELECT count() FROM calls").Err(); !hasCode(err, 60) {
		t.Errorf("a view during a rebuild gives %v; want UNKNOWN_TABLE", err)
	}
	project(log)

	another := testbed.NewLog()
	another.CreateKey("other", api.Grant{})
	stranger := runProjector(t, Config{Log: journalOf(t, another.Commits), DSN: analyst.writerDSN})
	if _, err := stranger.contents(); err == nil || !strings.Contains(err.Error(), "another log's") {
		t.Errorf("with another log: %v", err)
	}
	stranger.stop()
	analyst.expect(t, "after another log was given the database")

	if got := project(journalOf(t, source[:9])); got != early {
		t.Errorf("with a log that has lost its tail the views hold\n%s\nwant\n%s", got, early)
	}
}
