package e2e

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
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

	"github.com/nats-io/nats-server/v2/server"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/app/chengine"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/natsd"
)

const outage = "ClickHouse is unavailable; decisions go on"

func (w *world) awaitRows(want string) {
	testbed.Eventually(w.t, "ClickHouse has "+want+" calls", func() bool {
		stdout, _, _ := w.try("", "query", "SELECT count() FROM tool_calls", "--format", "TSV")
		return stdout == want+"\n"
	})
}

func TestWithoutTheEngineDecisionsGoOnAndTheProjectionCatchesUp(t *testing.T) {
	t.Parallel()
	library := filepath.Join(t.TempDir(), "libchdb.so")
	w := start(t, "", "REMIT_CLICKHOUSE_LIBRARY="+library)
	bot := w.as(w.bot())
	equal(t, "the decision", must(bot.Ask(t.Context(), intent(1, "run", "search"))).Decision, api.Allow)
	_, stderr, _ := w.try("", "runs", "show", "run")
	contains(t, stderr, "run scripts/install-clickhouse")

	if err := os.Symlink(chengine.DefaultLibrary(), library); err != nil {
		t.Fatal(err)
	}
	w.awaitRows("1")
	equal(t, "lines about the outage", strings.Count(w.Output(), outage), 1)

	engine := w.engine()
	if err := syscall.Kill(engine, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	must(bot.Ask(t.Context(), intent(2, "run", "search")))
	w.awaitRows("2")

	engine = w.engine()
	w.Kill()
	testbed.Eventually(t, "the engine ends with its parent", func() bool {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", engine))
		return err != nil || strings.Contains(string(status), "zombie")
	})
}

// engine returns the id of Remit's one child process.
func (w *world) engine() int {
	for _, path := range must(filepath.Glob("/proc/[0-9]*/status")) {
		if status, _ := os.ReadFile(path); strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", w.PID())) {
			return must(strconv.Atoi(filepath.Base(filepath.Dir(path))))
		}
	}
	panic("Remit has no child")
}

func TestAnOutsideClickHouseMayComeAndGo(t *testing.T) {
	t.Parallel()
	outside := must(chengine.New(chengine.DefaultLibrary(), t.TempDir(), "unused"))
	w := start(t, "", "REMIT_CLICKHOUSE_DSN="+outside.WriterDSN())
	bot := w.as(w.bot())
	for round := 1; round <= 2; round++ {
		must(bot.Ask(t.Context(), intent(round, "run", "search")))
		testbed.Eventually(t, "the outage is reported", func() bool { return strings.Count(w.Output(), outage) == round })
		var running sync.WaitGroup
		ctx, stop := context.WithCancel(t.Context())
		running.Go(func() { outside.Run(ctx) })
		w.awaitRows(strconv.Itoa(round))
		_, stderr, _ := w.try("", "query", "DROP TABLE call_rows") // as the owner, for want of a query user
		contains(t, stderr, "readonly")
		_, stderr, _ = w.try("", "query", "DROP TABLE call_rows SETTINGS readonly = DEFAULT")
		contains(t, stderr, "may not reset")
		stop()
		running.Wait()
	}
	_, credentials, _ := strings.Cut(outside.WriterDSN(), "remit:")
	password, _, _ := strings.Cut(credentials, "@")
	equal(t, "the password is printed", strings.Contains(w.Output(), password), false)
}

func TestAnOutsideNATSServer(t *testing.T) {
	t.Parallel()
	options := &server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), SyncAlways: true}
	outside := must(natsd.Start(options.Clone()))
	t.Cleanup(func() { natsd.Stop(outside) })
	address, _ := outside.Addr().(*net.TCPAddr)
	env := []string{noEngine, acceptUnsafe, "REMIT_NATS_URL=" + outside.ClientURL()}
	first := start(t, `{name: cap, per: [run], max_calls: 10}`, env...)
	key := first.bot()

	// Both are above the server's max_payload.
	first.apply(basePolicy + "limits: [{name: cap, per: [run], max_calls: 10}]\n#" + strings.Repeat("x", 3<<20))
	large := api.Intent{IntentID: "large", RunID: "other", Tool: "search", Arguments: []byte(`{"a":"` + strings.Repeat("x", 1<<20-100) + `"}`)}
	permit := must(first.as(key).Ask(t.Context(), large)).Permit

	natsd.Stop(outside)
	equal(t, "a decision without the log", first.status(key.Secret, "POST /v1/intents", asking(`"user":"u"`)), 503)
	equal(t, "readyz without the log", first.status("", "GET /readyz", ""), 503)
	options.Port = address.Port
	outside = must(natsd.Start(options))
	testbed.Eventually(t, "decisions are made again", func() bool { return first.status(key.Secret, "POST /v1/intents", asking(`"user":"u"`)) == 200 })
	equal(t, "the permit after a restart of NATS", must(first.as(key).Ask(t.Context(), large)).Permit, permit)

	second := stopped(t, env...)
	contains(t, fmt.Sprint(second.Start()), "digests.key is missing")
	second.Data = filepath.Join(t.TempDir(), "copy")
	if err := os.CopyFS(second.Data, os.DirFS(first.Data)); err != nil {
		t.Fatal(err)
	}
	second.restart()
	equal(t, "allows over two instances", allows(t, 50, func(i int) *api.Decision {
		for {
			if decision, err := []*world{first, second}[i%2].as(key).Ask(t.Context(), intent(i, "run", "search")); err == nil {
				return decision
			} else if t.Context().Err() != nil {
				panic(err)
			}
		}
	}), 10)
	contains(t, second.cli("log", "verify"), "intact")
}

func TestTotalsEqualTheLedgersAfterTheWholeLogIsDeliveredAgain(t *testing.T) {
	t.Parallel()
	outside := must(chengine.New(chengine.DefaultLibrary(), t.TempDir(), "unused"))
	var running sync.WaitGroup
	running.Go(func() { outside.Run(t.Context()) })
	t.Cleanup(running.Wait)
	w := start(t, "{name: cap, per: [tenant], window: 24h, max_cost_usd: 100}", "REMIT_CLICKHOUSE_DSN="+outside.WriterDSN())
	bot := w.as(w.bot())
	must(bot.Ask(t.Context(), intent("open", "run", "search")))
	must(bot.Ask(t.Context(), api.Intent{IntentID: "chat", RunID: "run", Operation: "chat", Model: "small", InputTokens: new(int64(10))}))
	must(bot.Complete(t.Context(), "chat", api.Completion{Outcome: api.OutcomeSuccess, Usage: &api.Usage{InputTokens: 7, OutputTokens: 3}}))
	w.awaitRows("1")
	succeeds(t, w.Stop())
	owner := analyst{url: outside.WriterDSN()}
	layout := owner.ask("SELECT layout FROM remit.progress FINAL")
	for _, statement := range []string{
		"SYSTEM STOP MERGES remit.event_rows", "TRUNCATE TABLE remit.progress", "INSERT INTO remit.progress (layout) VALUES ('" + layout + "')",
	} {
		equal(t, statement, owner.ask(statement), "")
	}
	w.restart()
	testbed.Eventually(t, "rows arrive twice", func() bool { return w.sql("SELECT count() > uniqExact(id) FROM event_rows") == "1" })

	budget := must(w.root().Budgets(t.Context(), "", client.Page{})).Items[0]
	equal(t, "the ledger", budget.SpentUSD.String()+","+budget.HeldUSD.String(), "0.000013,0.01")
	equal(t, "ClickHouse", w.sql("SELECT cost_usd, held_usd FROM runs"), "0.000013,0.01")
	contains(t, w.cli("report", "cost-by-model", "--csv"), "small,1,7,3,0.000013")
}

// In ClickHouse Cloud any replica may get a read, and it first catches up only if the read asks for that.
func TestNoReadIsAnsweredByAReplicaThatIsBehind(t *testing.T) {
	t.Parallel()
	outside := must(chengine.New(chengine.DefaultLibrary(), t.TempDir(), "unused"))
	var running sync.WaitGroup
	running.Go(func() { outside.Run(t.Context()) })
	t.Cleanup(running.Wait)
	dsn := must(url.Parse(outside.WriterDSN()))
	engine := &url.URL{Scheme: dsn.Scheme, Host: dsn.Host}
	var stale atomic.Int64
	balancer := httptest.NewServer(&httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(engine)
		if r.In.URL.Query().Get("select_sequential_consistency") != "1" {
			stale.Add(1)
		}
	}})
	t.Cleanup(balancer.Close)
	dsn.Host = balancer.Listener.Addr().String()

	w := start(t, "", "REMIT_CLICKHOUSE_DSN="+dsn.String(), "REMIT_CLICKHOUSE_QUERY_DSN="+dsn.String()+"?select_sequential_consistency=0")
	must(w.as(w.bot()).Ask(t.Context(), intent(1, "run", "search")))
	w.awaitRows("1")
	contains(t, w.cli("runs", "show", "run"), "search")
	contains(t, w.cli("report", "cost-by-tool"), "search")
	contains(t, w.cli("runs", "export", "run"), "intent.cleared")
	equal(t, "requests that a replica could answer from behind", stale.Load(), 0)
}
