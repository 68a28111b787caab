package audit_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/harness"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/app/chengine"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestWithoutTheEngineDecisionsGoOnAndTheProjectionCatchesUp(t *testing.T) {
	t.Parallel()
	library := filepath.Join(t.TempDir(), "libchdb.so")
	s := testkit.Start(t, "", "REMIT_CLICKHOUSE_LIBRARY="+library)
	bot := s.As(s.NewBot())
	testkit.Equal(t, "the decision", testbed.Must(bot.Ask(t.Context(), testkit.Intent(1, "run", "search"))).Decision, api.Allow)
	_, stderr, _ := s.TryCLI("", "runs", "show", "run")
	testkit.Contains(t, stderr, "run scripts/install-clickhouse")

	if err := os.Symlink(chengine.DefaultLibrary(), library); err != nil {
		t.Fatal(err)
	}
	s.AwaitToolCalls("1")
	testkit.Equal(t, "lines about the outage", strings.Count(s.Output(), testkit.OutageMessage), 1)

	engine := enginePID(s)
	if err := syscall.Kill(engine, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	testbed.Must(bot.Ask(t.Context(), testkit.Intent(2, "run", "search")))
	s.AwaitToolCalls("2")

	engine = enginePID(s)
	s.Kill()
	testbed.Eventually(t, "the engine ends with its parent", func() bool {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", engine))
		return err != nil || strings.Contains(string(status), "zombie")
	})
}

// enginePID returns the process id of the embedded ClickHouse engine, which is Remit's only child.
func enginePID(s *testkit.Server) int {
	for _, path := range testbed.Must(filepath.Glob("/proc/[0-9]*/status")) {
		if status, _ := os.ReadFile(path); strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", s.PID())) {
			return testbed.Must(strconv.Atoi(filepath.Base(filepath.Dir(path))))
		}
	}
	panic("Remit has no child")
}

func TestDecisionsSurviveOutagesOfAnExternalClickHouse(t *testing.T) {
	t.Parallel()
	outside := testbed.Must(chengine.New(chengine.DefaultLibrary(), t.TempDir(), "unused"))
	s := testkit.Start(t, "", "REMIT_CLICKHOUSE_DSN="+outside.WriterDSN())
	bot := s.As(s.NewBot())
	for round := 1; round <= 2; round++ {
		testbed.Must(bot.Ask(t.Context(), testkit.Intent(round, "run", "search")))
		testbed.Eventually(t, "the outage is reported", func() bool { return strings.Count(s.Output(), testkit.OutageMessage) == round })
		var running sync.WaitGroup
		ctx, stop := context.WithCancel(t.Context())
		running.Go(func() { outside.Run(ctx) })
		s.AwaitToolCalls(strconv.Itoa(round))
		_, stderr, _ := s.TryCLI("", "query", "DROP TABLE call_rows") // runs as the owner, since no query user is set
		testkit.Contains(t, stderr, "readonly")
		_, stderr, _ = s.TryCLI("", "query", "DROP TABLE call_rows SETTINGS readonly = DEFAULT")
		testkit.Contains(t, stderr, "may not reset")
		stop()
		running.Wait()
	}
	_, credentials, _ := strings.Cut(outside.WriterDSN(), "remit:")
	password, _, _ := strings.Cut(credentials, "@")
	testkit.Equal(t, "the password is printed", strings.Contains(s.Output(), password), false)
}

func TestTotalsEqualTheLedgersAfterTheWholeLogIsDeliveredAgain(t *testing.T) {
	t.Parallel()
	outside := testbed.Must(chengine.New(chengine.DefaultLibrary(), t.TempDir(), "unused"))
	var running sync.WaitGroup
	running.Go(func() { outside.Run(t.Context()) })
	t.Cleanup(running.Wait)
	s := testkit.Start(t, "{name: cap, per: [tenant], window: 24h, max_cost_usd: 100}", "REMIT_CLICKHOUSE_DSN="+outside.WriterDSN())
	bot := s.As(s.NewBot())
	testbed.Must(bot.Ask(t.Context(), testkit.Intent("open", "run", "search")))
	testbed.Must(bot.Ask(t.Context(),
		api.Intent{IntentID: "chat", RunID: "run", Operation: "chat", Model: "small", InputTokens: new(int64(10))}))
	testbed.Must(bot.Complete(t.Context(), "chat",
		api.Completion{Outcome: api.OutcomeSuccess, Usage: &api.Usage{InputTokens: 7, OutputTokens: 3}}))
	s.AwaitToolCalls("1")
	testbed.Check(t, s.Stop())
	owner := analyst{url: outside.WriterDSN()}
	layout := owner.ask("SELECT layout FROM remit.progress FINAL")
	for _, statement := range []string{
		"SYSTEM STOP MERGES remit.event_rows", "TRUNCATE TABLE remit.progress",
		"INSERT INTO remit.progress (layout) VALUES ('" + layout + "')",
	} {
		testkit.Equal(t, statement, owner.ask(statement), "")
	}
	s.Restart()
	testbed.Eventually(t, "rows arrive twice", func() bool { return s.SQL("SELECT count() > uniqExact(id) FROM event_rows") == "1" })

	budget := testbed.Must(s.Root().Budgets(t.Context(), "", client.Page{})).Items[0]
	testkit.Equal(t, "the ledger", budget.SpentUSD.String()+","+budget.HeldUSD.String(), "0.000013,0.01")
	testkit.Equal(t, "ClickHouse", s.SQL("SELECT cost_usd, held_usd FROM runs"), "0.000013,0.01")
	testkit.Contains(t, s.CLI("report", "cost-by-model", "--csv"), "small,1,7,3,0.000013")
}

// In ClickHouse Cloud any replica may serve a read, and it catches up first only if the read asks it to.
func TestNoReadIsAnsweredByAReplicaThatIsBehind(t *testing.T) {
	t.Parallel()
	outside := testbed.Must(chengine.New(chengine.DefaultLibrary(), t.TempDir(), "unused"))
	var running sync.WaitGroup
	running.Go(func() { outside.Run(t.Context()) })
	t.Cleanup(running.Wait)
	dsn := testbed.Must(url.Parse(outside.WriterDSN()))
	engine := &url.URL{Scheme: dsn.Scheme, Host: dsn.Host}
	var stale atomic.Int64
	proxy := &httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(engine)
		if r.In.URL.Query().Get("select_sequential_consistency") != "1" {
			stale.Add(1)
		}
	}}
	balancer := httptest.NewServer(harness.BufferRequests(proxy))
	t.Cleanup(balancer.Close)
	dsn.Host = balancer.Listener.Addr().String()

	s := testkit.Start(t, "", "REMIT_CLICKHOUSE_DSN="+dsn.String(),
		"REMIT_CLICKHOUSE_QUERY_DSN="+dsn.String()+"?select_sequential_consistency=0")
	testbed.Must(s.As(s.NewBot()).Ask(t.Context(), testkit.Intent(1, "run", "search")))
	s.AwaitToolCalls("1")
	testkit.Contains(t, s.CLI("runs", "show", "run"), "search")
	testkit.Contains(t, s.CLI("report", "cost-by-tool"), "search")
	testkit.Contains(t, s.CLI("runs", "export", "run"), "intent.cleared")
	testkit.Equal(t, "requests that a replica could answer from behind", stale.Load(), 0)
}
