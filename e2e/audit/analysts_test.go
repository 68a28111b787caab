package audit_test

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
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/schemas"
)

// analyst sends SQL to one of ClickHouse's HTTP ports as one user.
type analyst struct{ url, user, password string }

func analystOf(s *testkit.Server, tenant string) analyst {
	printed := testkit.Decode[map[string]string](s.CLI("audit", "analyst", tenant, "--data", s.Data, "--json"))
	return analyst{s.ClickHouseURL, printed["user"], printed["password"]}
}

func (a analyst) with(parameters string) analyst {
	a.url += "/?" + parameters
	return a
}

func (a analyst) ask(sql string, headers ...string) string {
	request := testbed.Must(http.NewRequest("POST", a.url, strings.NewReader(sql)))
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
	s := startWithCalls(t)
	others := s.CreateKey(api.Grant{Tenant: "acme", Role: "bot"}).KeyID
	testkit.Equal(t, "all tenants' cost", s.SQL("SELECT sum(cost_usd) FROM calls"), "2.52")
	globex := analystOf(s, "globex")

	t.Run("sees no other tenant", func(t *testing.T) {
		testkit.Equal(t, "its own cost", globex.ask("SELECT sum(cost_usd) FROM remit.calls"), "0.01")
		for _, view := range schemas.Views() {
			testkit.Equal(t, view, globex.ask("SELECT count() FROM remit."+view+" WHERE tenant != 'globex'"), "0")
			testkit.Equal(t, "an error from a hidden row of "+view,
				globex.ask("SELECT count() FROM remit."+view+" WHERE throwIf(tenant != 'globex')"), "0")
		}
		testkit.Equal(t, "through merge", globex.ask("SELECT groupUniqArray(tenant) FROM merge('remit', '^(calls|keys)$')"), "['globex']")
		for _, table := range append([]string{"progress"}, schemas.TenantTables...) {
			testkit.Contains(t, globex.ask("SELECT count() FROM remit."+table), "ACCESS_DENIED")
			testkit.Contains(t, globex.ask("SELECT * FROM mergeTreeIndex(remit, "+table+")"), "ACCESS_DENIED")
		}
		for _, table := range []string{"parts", "processes", "errors"} {
			testkit.Contains(t, globex.ask("SELECT * FROM system."+table), "ACCESS_DENIED")
		}
		testkit.Equal(t, "the tables' sizes", globex.ask("SELECT count(total_rows) FROM system.tables"), "0")
		read := func(sql string) string { return globex.ask("EXPLAIN ESTIMATE " + sql) }
		testkit.Equal(t, "rows read for another's run", read("SELECT * FROM remit.calls WHERE run_id = 'r1'"),
			read("SELECT * FROM remit.calls WHERE run_id = 'none'"))
		testkit.Equal(t, "rows read for another's key", read("SELECT * FROM remit.keys WHERE key_id = '"+others+"'"),
			read("SELECT * FROM remit.keys WHERE key_id = ''"))
		testkit.Contains(t, globex.ask("TRUNCATE TABLE remit.call_rows"), "Exception")
		testkit.Contains(t, analyst{globex.url, globex.user, analystOf(s, "acme").password}.ask("SELECT 1"), "Sign in as")
	})

	t.Run("cannot lift its limits", func(t *testing.T) {
		const limits = "SELECT getSetting('max_execution_time'), getSetting('max_memory_usage'), getSetting('max_threads')"
		testkit.Equal(t, "limits", globex.ask(limits), "30\t1073741824\t1")
		testkit.Equal(t, "what a driver asks for", globex.with("max_execution_time=65").ask(limits), "30\t1073741824\t1")
		testkit.Equal(t, "a setting on the list", globex.ask("SELECT 1 SETTINGS join_use_nulls = 1"), "1")
		testkit.Contains(t, globex.ask("SELECT 1 SETTINGS max_execution_time = 0"), "SETTING_CONSTRAINT_VIOLATION")
		testkit.Contains(t, globex.ask("SELECT * FROM (SELECT sleep(3) SETTINGS max_execution_time = 0) SETTINGS max_execution_time = 1"),
			"TIMEOUT_EXCEEDED")
		for _, setting := range []string{"max_memory_usage=0", "max_threads=8", "readonly=0", "use_skip_indexes=1"} {
			testkit.Contains(t, globex.with(setting).ask("SELECT 1"), "Exception")
			testkit.Contains(t, globex.ask("SET "+setting), "Exception")
			testkit.Contains(t, globex.ask("SELECT * FROM (SELECT 1 SETTINGS "+setting+")"), "not one that an analyst may change")
		}
		testkit.Contains(t, globex.ask("SELECT 1 SETTINGS readonly = DEFAULT"), "may not reset")
		testkit.Contains(t, globex.with("query="+url.QueryEscape("SELECT 1 SETTINGS readonly =")).ask("DEFAULT"), "may not reset")
		testkit.Contains(t, globex.ask("SELECT 1", "Content-Encoding", "gzip"), "as plain text")
		testkit.Contains(t, globex.ask("SELECT 1", "Content-Type", "multipart/form-data; boundary=x"), "as plain text")
		testkit.Contains(t, globex.ask("SELECT 1"+strings.Repeat(" ", 256<<10)), "256 KiB")
		testkit.Equal(t, "remit query's", s.SQL("SELECT getSetting('max_memory_usage')"), "4294967296")
	})

	t.Run("no analyst's expression runs with the views' rights", func(t *testing.T) {
		all := analyst{
			globex.url, "analyst", strings.TrimSpace(string(testbed.Must(os.ReadFile(filepath.Join(s.Data, "keys", "analyst.password"))))),
		}
		const filtered = "SELECT count() FROM remit.runs SETTINGS additional_table_filters = {'remit.call_rows': 'throwIf(1)'}"
		testkit.Equal(t, "runs", all.ask(filtered), "2")
		testkit.Equal(t, "runs, in a subquery", all.ask("SELECT * FROM ("+filtered+")"), "2")
		testkit.Contains(t, all.ask("SELECT 1 SETTINGS max_memory_usage = DEFAULT"), "may not reset")
	})

	t.Run("can use a driver and the page", func(t *testing.T) {
		dsn := testbed.Must(url.Parse(globex.url))
		dsn.User = url.UserPassword(globex.user, globex.password)
		conn := testbed.Must(clickhouse.Open(testbed.Must(clickhouse.ParseDSN(dsn.JoinPath("remit").String() + "?compress=gzip"))))
		defer conn.Close()
		var tenant string
		testbed.Check(t, conn.QueryRow(t.Context(), "SELECT tenant FROM runs").Scan(&tenant))
		testkit.Equal(t, "the tenant", tenant, "globex")
		page, err := http.Get(globex.url + "/play")
		testbed.Check(t, err)
		defer page.Body.Close()
		testkit.Contains(t, string(testbed.Must(io.ReadAll(page.Body))), "<title>ClickHouse")
	})

	t.Run("cannot use the engine's own port, nor can anyone else", func(t *testing.T) {
		address := "127.0.0.1:" + globex.ask("SELECT getServerPort('http_port')")
		engine := enginePID(s)
		for _, outsider := range []analyst{{}, {user: "default"}, globex} {
			outsider.url = "http://" + address
			testkit.Contains(t, outsider.ask("SYSTEM STOP LISTEN HTTP"), "There is no handle")
			testkit.Contains(t, outsider.with("user=default").ask("SYSTEM STOP LISTEN HTTP"), "There is no handle")
		}
		connection := testbed.Must(net.Dial("tcp", address))
		defer connection.Close()
		testbed.Must(connection.Write([]byte("\x00\x01 not HTTP\r\n\r\n")))
		_, _ = io.Copy(io.Discard, connection) // until the engine has dealt with it
		testkit.Equal(t, "a query afterwards", globex.ask("SELECT count() FROM remit.runs"), "1")
		testkit.Equal(t, "the engine's process", enginePID(s), engine)
	})
}
