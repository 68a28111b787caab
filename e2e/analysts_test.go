package e2e

import (
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/schemas"
)

// analyst sends SQL to one of ClickHouse's ports.
type analyst struct{ url, user, password string }

func (w *world) analystOf(tenant string) analyst {
	printed := decode[map[string]string](w.cli("audit", "analyst", tenant, "--data", w.Data, "--json"))
	return analyst{w.ClickHouseURL, printed["user"], printed["password"]}
}

func (a analyst) with(parameters string) analyst {
	a.url += "/?" + parameters
	return a
}

func (a analyst) ask(sql string, headers ...string) string {
	request := must(http.NewRequest("POST", a.url, strings.NewReader(sql)))
	if a.user != "" {
		request.SetBasicAuth(a.user, a.password)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body) // ClickHouse cuts the connection after an error
	return strings.TrimSpace(string(answer))
}

func TestATenantsAnalyst(t *testing.T) {
	w := startBooks(t)
	others := w.key(api.Grant{Tenant: "acme", Role: "bot"}).KeyID
	equal(t, "all tenants' cost", w.sql("SELECT sum(cost_usd) FROM calls"), "2.52")
	globex := w.analystOf("globex")

	t.Run("sees no other tenant", func(t *testing.T) {
		equal(t, "its own cost", globex.ask("SELECT sum(cost_usd) FROM remit.calls"), "0.01")
		for _, view := range schemas.Views() {
			equal(t, view, globex.ask("SELECT count() FROM remit."+view+" WHERE tenant != 'globex'"), "0")
			equal(t, "an error from a hidden row of "+view, globex.ask("SELECT count() FROM remit."+view+" WHERE throwIf(tenant != 'globex')"), "0")
		}
		equal(t, "through merge", globex.ask("SELECT groupUniqArray(tenant) FROM merge('remit', '^(calls|keys)$')"), "['globex']")
		for _, table := range append([]string{"progress"}, schemas.TenantTables...) {
			contains(t, globex.ask("SELECT count() FROM remit."+table), "ACCESS_DENIED")
			contains(t, globex.ask("SELECT * FROM mergeTreeIndex(remit, "+table+")"), "ACCESS_DENIED")
		}
		for _, table := range []string{"parts", "processes", "errors"} {
			contains(t, globex.ask("SELECT * FROM system."+table), "ACCESS_DENIED")
		}
		equal(t, "the tables' sizes", globex.ask("SELECT count(total_rows) FROM system.tables"), "0")
		read := func(sql string) string { return globex.ask("EXPLAIN ESTIMATE " + sql) }
		equal(t, "rows read for another's run", read("SELECT * FROM remit.calls WHERE run_id = 'r1'"), read("SELECT * FROM remit.calls WHERE run_id = 'none'"))
		equal(t, "rows read for another's key", read("SELECT * FROM remit.keys WHERE key_id = '"+others+"'"), read("SELECT * FROM remit.keys WHERE key_id = ''"))
		contains(t, globex.ask("TRUNCATE TABLE remit.call_rows"), "Exception")
		contains(t, analyst{globex.url, globex.user, w.analystOf("acme").password}.ask("SELECT 1"), "Sign in as")
	})

	t.Run("cannot lift its limits", func(t *testing.T) {
		const limits = "SELECT getSetting('max_execution_time'), getSetting('max_memory_usage'), getSetting('max_threads')"
		equal(t, "limits", globex.ask(limits), "30\t1073741824\t1")
		equal(t, "what a driver asks for", globex.with("max_execution_time=65").ask(limits), "30\t1073741824\t1")
		equal(t, "a setting on the list", globex.ask("SELECT 1 SETTINGS join_use_nulls = 1"), "1")
		contains(t, globex.ask("SELECT 1 SETTINGS max_execution_time = 0"), "SETTING_CONSTRAINT_VIOLATION")
		contains(t, globex.ask("SELECT * FROM (SELECT sleep(3) SETTINGS max_execution_time = 0) SETTINGS max_execution_time = 1"), "TIMEOUT_EXCEEDED")
		for _, setting := range []string{"max_memory_usage=0", "max_threads=8", "readonly=0", "use_skip_indexes=1"} {
			contains(t, globex.with(setting).ask("SELECT 1"), "Exception")
			contains(t, globex.ask("SET "+setting), "Exception")
			contains(t, globex.ask("SELECT * FROM (SELECT 1 SETTINGS "+setting+")"), "not one that an analyst may change")
		}
		contains(t, globex.ask("SELECT 1 SETTINGS readonly = DEFAULT"), "may not reset")
		contains(t, globex.with("query="+url.QueryEscape("SELECT 1 SETTINGS readonly =")).ask("DEFAULT"), "may not reset")
		contains(t, globex.ask("SELECT 1", "Content-Encoding", "gzip"), "as plain text")
		contains(t, globex.ask("SELECT 1", "Content-Type", "multipart/form-data; boundary=x"), "as plain text")
		contains(t, globex.ask("SELECT 1"+strings.Repeat(" ", 256<<10)), "256 KiB")
		equal(t, "remit query's", w.sql("SELECT getSetting('max_memory_usage')"), "4294967296")
	})

	t.Run("no analyst's expression runs with the views' rights", func(t *testing.T) {
		all := analyst{globex.url, "analyst", strings.TrimSpace(string(must(os.ReadFile(filepath.Join(w.Data, "keys", "analyst.password")))))}
		const filtered = "SELECT count() FROM remit.runs SETTINGS additional_table_filters = {'remit.call_rows': 'throwIf(1)'}"
		equal(t, "runs", all.ask(filtered), "2")
		equal(t, "runs, in a subquery", all.ask("SELECT * FROM ("+filtered+")"), "2")
		contains(t, all.ask("SELECT 1 SETTINGS max_memory_usage = DEFAULT"), "may not reset")
	})

	t.Run("can use a driver and the page", func(t *testing.T) {
		dsn := must(url.Parse(globex.url))
		dsn.User = url.UserPassword(globex.user, globex.password)
		conn := must(clickhouse.Open(must(clickhouse.ParseDSN(dsn.JoinPath("remit").String() + "?compress=gzip"))))
		defer conn.Close()
		var tenant string
		succeeds(t, conn.QueryRow(t.Context(), "SELECT tenant FROM runs").Scan(&tenant))
		equal(t, "the tenant", tenant, "globex")
		page, err := http.Get(globex.url + "/play")
		succeeds(t, err)
		defer page.Body.Close()
		contains(t, string(must(io.ReadAll(page.Body))), "<title>ClickHouse")
	})

	t.Run("cannot use the engine's own port, nor can anyone else", func(t *testing.T) {
		address, engine := "127.0.0.1:"+globex.ask("SELECT getServerPort('http_port')"), w.engine()
		for _, stranger := range []analyst{{}, {user: "default"}, globex} {
			stranger.url = "http://" + address
			contains(t, stranger.ask("SYSTEM STOP LISTEN HTTP"), "There is no handle")
			contains(t, stranger.with("user=default").ask("SYSTEM STOP LISTEN HTTP"), "There is no handle")
		}
		connection := must(net.Dial("tcp", address))
		defer connection.Close()
		must(connection.Write([]byte("\x00\x01 not HTTP\r\n\r\n")))
		_, _ = io.Copy(io.Discard, connection) // until the engine has dealt with it
		equal(t, "a query afterwards", globex.ask("SELECT count() FROM remit.runs"), "1")
		equal(t, "the engine's process", w.engine(), engine)
	})
}
