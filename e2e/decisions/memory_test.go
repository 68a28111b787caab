package decisions_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// sendHeadersOnly sends a request's headers with "Expect: 100-continue", and returns the first status line. That is 100
// once Remit has reserved the memory to read the body.
func sendHeadersOnly(s *testkit.Server, secret, path string, size int) (net.Conn, string) {
	conn := testbed.Must(net.Dial("tcp", strings.TrimPrefix(s.URL, "http://")))
	s.T.Cleanup(func() { _ = conn.Close() })
	testbed.Must(fmt.Fprintf(conn,
		"POST %s HTTP/1.1\r\nHost: remit\r\nAuthorization: Bearer %s\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n",
		path, secret, size))
	return conn, strings.TrimSpace(testbed.Must(bufio.NewReader(conn).ReadString('\n')))
}

func gzipped(text string) string {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	testbed.Must(io.WriteString(packer, text))
	if err := packer.Close(); err != nil {
		panic(err)
	}
	return packed.String()
}

func TestTheMemoryLimitCoversEveryRouteAndLeavesRoomForOtherTenants(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "", testkit.NoEngine, "REMIT_REQUEST_MEMORY_MIB=128")
	key := s.NewBot()
	other := s.CreateKey(api.Grant{Tenant: "globex", Role: "bot"})
	overNATS := s.ConnectNATS(key)
	large := testkit.IntentJSON(`"arguments":{"text":"` + strings.Repeat("x", 1_000_000) + `"}`)

	largeUpload, status := sendHeadersOnly(s, key.Secret, "/hooks/claude", 23<<20+1<<19)
	testkit.Equal(t, "a body of nearly all that a tenant may be reading", status, "HTTP/1.1 100 Continue")
	var waiting sync.WaitGroup
	var answeredOverNATS atomic.Bool
	waiting.Go(func() {
		testkit.Equal(t, "the answer over NATS", overNATS.Send(api.TypeIntent, large).Type, api.TypeDecision)
		answeredOverNATS.Store(true)
	})
	paths := []string{
		"/v1/intents", "/v1/calls", "/mcp", "/openai/v1/chat/completions",
		"/anthropic/v1/messages", "/v1/spend-tokens", "/stripe/webhook", "/slack/interactions",
	}
	testkit.Concurrently(len(paths), func(i int) {
		_, status := sendHeadersOnly(s, key.Secret, paths[i], 1_000_000)
		testkit.Equal(t, paths[i], status, "HTTP/1.1 429 Too Many Requests")
	})
	testkit.Equal(t, "the tenant's small intent",
		testbed.Must(s.As(key).Ask(t.Context(), testkit.Intent(1, "r", "search"))).Decision, api.Allow)
	testkit.Equal(t, "another tenant's large intent", s.Status(other.Secret, "POST /v1/intents", large), http.StatusOK)
	testkit.Equal(t, "answered over NATS before there was memory", answeredOverNATS.Load(), false)

	testbed.Check(t, largeUpload.Close())
	waiting.Wait()
	testkit.Equal(t, "the tenant's large intent afterwards", s.Status(key.Secret, "POST /v1/intents", large), http.StatusOK)
}

func TestMemoryForParsingIsReservedFirst(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "", testkit.NoEngine, "REMIT_REQUEST_MEMORY_MIB=32")
	key := s.NewBot()
	rows := `{"rows":[` + strings.Repeat(`{"a":0},`, 125_000) + `{}]}`
	for path, body := range map[string]string{
		"/v1/intents":                 testkit.IntentJSON(`"arguments":` + rows),
		"/mcp":                        `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"search","arguments":` + rows + `}}`,
		"/hooks/claude":               `{"hook_event_name":"PreToolUse","tool_input":` + rows + `}`,
		"/openai/v1/chat/completions": `{"model":"small","messages":` + rows + `}`,
	} {
		_, plain := s.Send(key.Secret, "POST "+path, body)
		_, packed := s.Send(key.Secret, "POST "+path, gzipped(body), "Content-Encoding", "gzip")
		testkit.Contains(t, plain, "request_memory_mib")
		testkit.Contains(t, packed, "request_memory_mib")
	}
	testkit.Contains(t, string(s.ConnectNATS(key).Send(api.TypeIntent, testkit.IntentJSON(`"arguments":`+rows)).Data),
		"request_memory_mib", `"intent_id":"i"`)
	testkit.Contains(t, fmt.Sprint(s.Send(s.RootKey, "PUT /v1/policy", rows)), "request_memory_mib")
	testkit.Contains(t, fmt.Sprint(s.Send(s.RootKey, "POST /v1/settlements/import?tenant=acme", "nonce,amount,currency")),
		"request_memory_mib")

	for _, path := range []string{"/v1/intents", "/mcp", "/openai/v1/chat/completions", "/v1/settlements/import"} {
		_, status := sendHeadersOnly(s, "rk_unknown", path, 1_000_000)
		testkit.Equal(t, "without a key, "+path, status, "HTTP/1.1 401 Unauthorized")
	}
	form := "key=" + s.RootKey + "&more=" + strings.Repeat("x", 5000)
	testkit.Equal(t, "a large sign-in form",
		s.Status("", "POST /console/sign-in", form, "Content-Type", "application/x-www-form-urlencoded"), http.StatusUnauthorized)
}

func TestOnlyTheNATSAgentThatUsesTooMuchMemoryIsDisconnected(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "", testkit.NoEngine, "REMIT_REQUEST_MEMORY_MIB=8")
	key := s.NewBot()
	bystander := s.ConnectNATS(s.CreateKey(api.Grant{Tenant: "globex", Role: "bot"}))
	subscribe := func(times int) net.Conn {
		conn := testbed.Must(net.Dial("tcp", strings.TrimPrefix(s.NATSURL, "nats://")))
		t.Cleanup(func() { _ = conn.Close() })
		testbed.Check(t, conn.SetDeadline(time.Now().Add(testkit.Timeout)))
		lines := fmt.Sprintf("CONNECT {\"auth_token\":%q,\"verbose\":false}\r\n", key.Secret)
		for id := range times {
			lines += fmt.Sprintf("SUB %s %d\r\n", api.DecisionsSubject(key.KeyID), id)
		}
		testbed.Must(io.WriteString(conn, lines))
		return conn
	}
	_, err := io.Copy(io.Discard, subscribe(1000))
	testkit.Equal(t, "too many subscriptions leave the connection open", errors.Is(err, os.ErrDeadlineExceeded), false)

	unread := subscribe(100)
	for err = nil; err == nil; time.Sleep(time.Millisecond) {
		_, err = fmt.Fprintf(unread, "PUB %s 0\r\n\r\n", api.IntentsSubject(key.KeyID))
	}
	testkit.Equal(t, "unread answers leave the connection open", errors.Is(err, os.ErrDeadlineExceeded), false)
	testkit.Equal(t, "another tenant's decision", bystander.Ask(testkit.Intent(1, "r", "search")).Decision, api.Allow)
}

func TestATenantsOldestMCPSessionsEndWhenItsShareIsFull(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "", testkit.NoEngine, "REMIT_REQUEST_MEMORY_MIB=8")
	key := s.NewBot()
	other := s.CreateKey(api.Grant{Tenant: "globex", Role: "bot"})
	open := func(secret string) (isOpen func() bool) {
		response, _ := s.Send(secret, "POST /mcp",
			`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"`+
				strings.Repeat("x", 5000)+`"}}}`, "Content-Type", "application/json")
		return func() bool {
			return s.Status(secret, "POST /mcp", `{"jsonrpc":"2.0","id":2,"method":"ping"}`, "Content-Type",
				"application/json", "Mcp-Session-Id", response.Header.Get("Mcp-Session-Id")) == http.StatusOK
		}
	}
	bystander, first := open(other.Secret), open(key.Secret)
	testkit.Equal(t, "the first session is open", first(), true)
	last := first
	for range 100 {
		last = open(key.Secret)
	}
	testbed.Eventually(t, "the first session has ended", func() bool { return !first() })
	testkit.Equal(t, "the last session, and another tenant's, are open", last() && bystander(), true)
}

func storedBytes(s *testkit.Server) (size int64) {
	testbed.Check(s.T, filepath.Walk(filepath.Join(s.Data, "nats"), func(_ string, file fs.FileInfo, err error) error {
		if err == nil && !file.IsDir() {
			size += file.Size()
		}
		return nil
	}))
	return size
}

func TestRefusedCallsStoreArgumentsOnlyWithinAnAllowance(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "", testkit.NoEngine, "REMIT_REFUSALS_PER_SECOND=1") // 160 KiB, and then 1 KiB a second
	s.Apply(strings.Replace(testkit.BasePolicy, "logging: forbidden", "logging: encrypted, retention_policy: month", 1) +
		"retention_policies: [{name: month, keep: 30d}]\nlimits: [{name: once, per: [run], max_calls: 1}]")
	frozen, overLimit, good := s.NewBot(), s.NewBot(), s.NewBot()
	s.CLI("freeze", "--tenant", "acme", "--key-id", frozen.KeyID, "--reason", "It runs in a loop")
	ask := func(key *api.NewKey, id int, run string) string {
		response, body := s.Send(key.Secret, "POST /v1/intents",
			fmt.Sprintf(`{"intent_id":"%d","run_id":%q,"tool":"quiet","arguments":{"text":%q}}`, id, run, strings.Repeat("x", 70_000)))
		if response.StatusCode != http.StatusOK {
			return body
		}
		decision := testkit.Decode[api.Decision](body)
		return strings.TrimSpace(fmt.Sprint(decision.Decision, " ", decision.Reason))
	}
	testkit.Equal(t, "the run's first call", ask(overLimit, -1, "spent"), "allow")

	before := storedBytes(s)
	last := ""
	for id := range 30 {
		testkit.Equal(t, "a frozen key's call", ask(frozen, id, "r"), "deny frozen")
		last = ask(overLimit, id, "spent")
	}
	testkit.Contains(t, last, "refused too often")
	if grown := storedBytes(s) - before; grown > 500_000 {
		t.Errorf("60 refused calls stored %d bytes", grown)
	}
	testkit.Concurrently(10, func(id int) {
		testkit.Equal(t, "calls that are allowed", ask(good, id, fmt.Sprint("run-", id)), "allow")
	})
}

func TestACompletionThatIsRefusedStoresNothing(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "", testkit.NoEngine)
	key := s.NewBot()
	arrived, release := make(chan struct{}), make(chan struct{})
	tool := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		close(arrived)
		<-release
	}))
	defer tool.Close()
	defer close(release)
	s.Apply(strings.Replace(testkit.BasePolicy, "default_timeout_ms: 100", "server_url: '"+tool.URL+"'", 1))
	conn, _ := sendHeadersOnly(s, key.Secret, "/v1/calls", 100)
	testbed.Must(fmt.Fprintf(conn, "%-100s", `{"intent_id":"i","run_id":"r","tool":"ticket"}`))
	<-arrived
	before := storedBytes(s)
	report := `{"outcome":"error","error":"` + strings.Repeat("x", 500_000) + `"}`
	testkit.Equal(t, "completing a call that Remit makes",
		s.Status(key.Secret, "POST /v1/intents/i/complete", report), http.StatusForbidden)
	if grown := storedBytes(s) - before; grown > 100_000 {
		t.Errorf("it stored %d bytes", grown)
	}
}

func TestPastTheirRateRefusalsAreNeitherDecidedNorRecorded(t *testing.T) {
	t.Parallel()
	const burst, senders = 1000, 50
	s := testkit.Start(t, "", testkit.NoEngine, "REMIT_REFUSALS_PER_SECOND=1")
	s.Apply(testkit.BasePolicy + "merchants: [{merchant_id: shop, category: c}]\nlimits: [{name: once, per: [run], max_calls: 1}]")
	testbed.Must(s.As(s.NewBot()).Ask(t.Context(), testkit.Intent(0, "spent", "search")))
	merchant := s.CreateKey(api.Grant{Tenant: "acme", Scopes: []string{"rail:redeem"}, MerchantIDs: []string{"shop"}})
	denied := s.NewBot()
	for _, kind := range []struct{ secret, request, body, event string }{
		{denied.Secret, "POST /v1/intents", `{"intent_id":"%d","run_id":"r","tool":"other"}`, "remit.intent.denied.v1"},
		{s.NewBot().Secret, "POST /v1/intents", `{"intent_id":"%d","run_id":"spent","tool":"search"}`, "remit.budget.refused.v1"},
		{
			s.NewBot().Secret, "POST /v1/spend-tokens",
			`{"intent_id":"%d","run_id":"r","task_id":"t","merchant_id":"shop","amount_ceiling_minor":1,"currency":"EUR"}`,
			"remit.intent.denied.v1",
		},
		{merchant.Secret, "POST /v1/redemptions",
			`{"token":"bad","use_id":"%d","merchant_id":"shop","amount_minor":1,"currency":"EUR"}`, "remit.token.refused.v1"},
	} {
		recorded := func() int64 {
			_, log := s.Send(s.RootKey, "GET /v1/log", "")
			return int64(strings.Count(log, kind.event))
		}
		var sent, answered atomic.Int64
		before := recorded()
		began := time.Now()
		testkit.Concurrently(senders, func(int) {
			for sent.Load() < 3*burst {
				response, body := s.Send(kind.secret, kind.request, fmt.Sprintf(kind.body, sent.Add(1)))
				if response.StatusCode != http.StatusOK {
					testkit.Contains(t, body, "refused too often")
					return
				}
				answered.Add(1)
			}
		})
		if got := answered.Load(); got < burst-senders || got > burst+1+int64(time.Since(began).Seconds()) {
			t.Errorf("%s: %d were answered in %v", kind.body, got, time.Since(began))
		}
		testkit.Equal(t, "recorded of those answered", recorded()-before, answered.Load())
	}
	agent := s.As(denied)
	testkit.Equal(t, "the retry of a denial", testbed.Must(agent.Ask(t.Context(), testkit.Intent(1, "r", "other"))).Replayed, true)
	testkit.Equal(t, "a call that the policy allows",
		testbed.Must(agent.Ask(t.Context(), testkit.Intent("good", "new", "search"))).Decision, api.Allow)
}
