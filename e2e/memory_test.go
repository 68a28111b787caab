package e2e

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
	"github.com/remit-gateway/remit/internal/testbed"
)

// startBody sends a request's headers, and returns the status line that comes before any of its body is sent: 100 once Remit has the memory to read it.
func (w *world) startBody(secret, path string, size int) (net.Conn, string) {
	conn := must(net.Dial("tcp", strings.TrimPrefix(w.URL, "http://")))
	w.t.Cleanup(func() { _ = conn.Close() })
	must(fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: remit\r\nAuthorization: Bearer %s\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", path, secret, size))
	return conn, strings.TrimSpace(must(bufio.NewReader(conn).ReadString('\n')))
}

func gzipped(text string) string {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	must(io.WriteString(packer, text))
	must(0, packer.Close())
	return packed.String()
}

func TestTheBudgetOfMemoryCoversEveryWayInAndLeavesRoomForOthers(t *testing.T) {
	t.Parallel()
	w := start(t, "", noEngine, "REMIT_REQUEST_MEMORY_MIB=128")
	key, other := w.bot(), w.key(api.Grant{Tenant: "globex", Role: "bot"})
	overNATS := w.connect(key)
	large := asking(`"arguments":{"text":"` + strings.Repeat("x", 1_000_000) + `"}`)

	hog, status := w.startBody(key.Secret, "/hooks/claude", 23<<20+1<<19)
	equal(t, "a body of nearly all that a tenant may be reading", status, "HTTP/1.1 100 Continue")
	var waiting sync.WaitGroup
	var answeredOverNATS atomic.Bool
	waiting.Go(func() {
		equal(t, "the answer over NATS", overNATS.request(api.TypeIntent, large).Type, api.TypeDecision)
		answeredOverNATS.Store(true)
	})
	paths := []string{"/v1/intents", "/v1/calls", "/mcp", "/openai/v1/chat/completions", "/anthropic/v1/messages", "/v1/spend-tokens", "/stripe/webhook", "/slack/interactions"}
	atOnce(len(paths), func(i int) {
		_, status := w.startBody(key.Secret, paths[i], 1_000_000)
		equal(t, paths[i], status, "HTTP/1.1 429 Too Many Requests")
	})
	equal(t, "the tenant's small intent", must(w.as(key).Ask(t.Context(), intent(1, "r", "search"))).Decision, api.Allow)
	equal(t, "another tenant's large intent", w.status(other.Secret, "POST /v1/intents", large), http.StatusOK)
	equal(t, "answered over NATS before there was memory", answeredOverNATS.Load(), false)

	testbed.Check(t, hog.Close())
	waiting.Wait()
	equal(t, "the tenant's large intent afterwards", w.status(key.Secret, "POST /v1/intents", large), http.StatusOK)
}

func TestWhatParsingWouldTakeIsClaimedFirst(t *testing.T) {
	t.Parallel()
	w := start(t, "", noEngine, "REMIT_REQUEST_MEMORY_MIB=32")
	key := w.bot()
	rows := `{"rows":[` + strings.Repeat(`{"a":0},`, 125_000) + `{}]}`
	for path, body := range map[string]string{
		"/v1/intents":                 asking(`"arguments":` + rows),
		"/mcp":                        `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"search","arguments":` + rows + `}}`,
		"/hooks/claude":               `{"hook_event_name":"PreToolUse","tool_input":` + rows + `}`,
		"/openai/v1/chat/completions": `{"model":"small","messages":` + rows + `}`,
	} {
		_, plain := w.send(key.Secret, "POST "+path, body)
		_, packed := w.send(key.Secret, "POST "+path, gzipped(body), "Content-Encoding", "gzip")
		contains(t, plain, "request_memory_mib")
		contains(t, packed, "request_memory_mib")
	}
	contains(t, string(w.connect(key).request(api.TypeIntent, asking(`"arguments":`+rows)).Data), "request_memory_mib", `"intent_id":"i"`)
	contains(t, fmt.Sprint(w.send(w.RootKey, "PUT /v1/policy", rows)), "request_memory_mib")
	contains(t, fmt.Sprint(w.send(w.RootKey, "POST /v1/settlements/import?tenant=acme", "nonce,amount,currency")), "request_memory_mib")

	for _, path := range []string{"/v1/intents", "/mcp", "/openai/v1/chat/completions", "/v1/settlements/import"} {
		_, status := w.startBody("rk_unknown", path, 1_000_000)
		equal(t, "without a key, "+path, status, "HTTP/1.1 401 Unauthorized")
	}
	form := "key=" + w.RootKey + "&more=" + strings.Repeat("x", 5000)
	equal(t, "a large sign-in form", w.status("", "POST /console/sign-in", form, "Content-Type", "application/x-www-form-urlencoded"), http.StatusUnauthorized)
}

func TestANATSAgentThatHoardsIsCutOffAndNoOther(t *testing.T) {
	t.Parallel()
	w := start(t, "", noEngine, "REMIT_REQUEST_MEMORY_MIB=8")
	key := w.bot()
	bystander := w.connect(w.key(api.Grant{Tenant: "globex", Role: "bot"}))
	subscribe := func(times int) net.Conn {
		conn := must(net.Dial("tcp", strings.TrimPrefix(w.NATSURL, "nats://")))
		t.Cleanup(func() { _ = conn.Close() })
		testbed.Check(t, conn.SetDeadline(time.Now().Add(patience)))
		lines := fmt.Sprintf("CONNECT {\"auth_token\":%q,\"verbose\":false}\r\n", key.Secret)
		for id := range times {
			lines += fmt.Sprintf("SUB %s %d\r\n", api.DecisionsSubject(key.KeyID), id)
		}
		must(io.WriteString(conn, lines))
		return conn
	}
	_, err := io.Copy(io.Discard, subscribe(1000))
	equal(t, "too many subscriptions leave the connection open", errors.Is(err, os.ErrDeadlineExceeded), false)

	deaf := subscribe(100)
	for err = nil; err == nil; time.Sleep(time.Millisecond) {
		_, err = fmt.Fprintf(deaf, "PUB %s 0\r\n\r\n", api.IntentsSubject(key.KeyID))
	}
	equal(t, "unread answers leave the connection open", errors.Is(err, os.ErrDeadlineExceeded), false)
	equal(t, "another tenant's decision", bystander.ask(intent(1, "r", "search")).Decision, api.Allow)
}

func TestATenantsOldestMCPSessionsEndWhenItsShareIsFull(t *testing.T) {
	t.Parallel()
	w := start(t, "", noEngine, "REMIT_REQUEST_MEMORY_MIB=8")
	key, other := w.bot(), w.key(api.Grant{Tenant: "globex", Role: "bot"})
	open := func(secret string) (isOpen func() bool) {
		response, _ := w.send(secret, "POST /mcp", `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"`+
			strings.Repeat("x", 5000)+`"}}}`, "Content-Type", "application/json")
		return func() bool {
			return w.status(secret, "POST /mcp", `{"jsonrpc":"2.0","id":2,"method":"ping"}`, "Content-Type", "application/json", "Mcp-Session-Id", response.Header.Get("Mcp-Session-Id")) == http.StatusOK
		}
	}
	bystander, first := open(other.Secret), open(key.Secret)
	equal(t, "the first session is open", first(), true)
	last := first
	for range 100 {
		last = open(key.Secret)
	}
	testbed.Eventually(t, "the first session has ended", func() bool { return !first() })
	equal(t, "the last session, and another tenant's, are open", last() && bystander(), true)
}

func (w *world) storedBytes() (size int64) {
	testbed.Check(w.t, filepath.Walk(filepath.Join(w.Data, "nats"), func(_ string, file fs.FileInfo, err error) error {
		if err == nil && !file.IsDir() {
			size += file.Size()
		}
		return nil
	}))
	return size
}

func TestRefusedCallsStoreArgumentsOnlyWithinAnAllowance(t *testing.T) {
	t.Parallel()
	w := start(t, "", noEngine, "REMIT_REFUSALS_PER_SECOND=1") // 160 KiB, and then 1 KiB a second
	w.apply(strings.Replace(basePolicy, "logging: forbidden", "logging: encrypted, retention_policy: month", 1) +
		"retention_policies: [{name: month, keep: 30d}]\nlimits: [{name: once, per: [run], max_calls: 1}]")
	frozen, overLimit, good := w.bot(), w.bot(), w.bot()
	w.cli("freeze", "--tenant", "acme", "--key-id", frozen.KeyID, "--reason", "It runs in a loop")
	ask := func(key *api.NewKey, id int, run string) string {
		response, body := w.send(key.Secret, "POST /v1/intents",
			fmt.Sprintf(`{"intent_id":"%d","run_id":%q,"tool":"quiet","arguments":{"text":%q}}`, id, run, strings.Repeat("x", 70_000)))
		if response.StatusCode != http.StatusOK {
			return body
		}
		decision := decode[api.Decision](body)
		return strings.TrimSpace(fmt.Sprint(decision.Decision, " ", decision.Reason))
	}
	equal(t, "the run's first call", ask(overLimit, -1, "spent"), "allow")

	before, last := w.storedBytes(), ""
	for id := range 30 {
		equal(t, "a frozen key's call", ask(frozen, id, "r"), "deny frozen")
		last = ask(overLimit, id, "spent")
	}
	contains(t, last, "refused too often")
	if grown := w.storedBytes() - before; grown > 500_000 {
		t.Errorf("60 refused calls stored %d bytes", grown)
	}
	atOnce(10, func(id int) { equal(t, "calls that are allowed", ask(good, id, fmt.Sprint("run-", id)), "allow") })
}

func TestACompletionThatIsRefusedStoresNothing(t *testing.T) {
	t.Parallel()
	w := start(t, "", noEngine)
	key := w.bot()
	arrived, release := make(chan struct{}), make(chan struct{})
	tool := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		close(arrived)
		<-release
	}))
	defer tool.Close()
	defer close(release)
	w.apply(strings.Replace(basePolicy, "default_timeout_ms: 100", "server_url: '"+tool.URL+"'", 1))
	conn, _ := w.startBody(key.Secret, "/v1/calls", 100)
	must(fmt.Fprintf(conn, "%-100s", `{"intent_id":"i","run_id":"r","tool":"ticket"}`))
	<-arrived
	before := w.storedBytes()
	report := `{"outcome":"error","error":"` + strings.Repeat("x", 500_000) + `"}`
	equal(t, "completing a call that Remit makes", w.status(key.Secret, "POST /v1/intents/i/complete", report), http.StatusForbidden)
	if grown := w.storedBytes() - before; grown > 100_000 {
		t.Errorf("it stored %d bytes", grown)
	}
}

func TestPastTheirRateRefusalsAreNeitherDecidedNorRecorded(t *testing.T) {
	t.Parallel()
	const burst, senders = 1000, 50
	w := start(t, "", noEngine, "REMIT_REFUSALS_PER_SECOND=1")
	w.apply(basePolicy + "merchants: [{merchant_id: shop, category: c}]\nlimits: [{name: once, per: [run], max_calls: 1}]")
	must(w.as(w.bot()).Ask(t.Context(), intent(0, "spent", "search")))
	merchant := w.key(api.Grant{Tenant: "acme", Scopes: []string{"rail:redeem"}, MerchantIDs: []string{"shop"}})
	denied := w.bot()
	for _, kind := range []struct{ secret, request, body, event string }{
		{denied.Secret, "POST /v1/intents", `{"intent_id":"%d","run_id":"r","tool":"other"}`, "remit.intent.denied.v1"},
		{w.bot().Secret, "POST /v1/intents", `{"intent_id":"%d","run_id":"spent","tool":"search"}`, "remit.budget.refused.v1"},
		{w.bot().Secret, "POST /v1/spend-tokens", `{"intent_id":"%d","run_id":"r","task_id":"t","merchant_id":"shop","amount_ceiling_minor":1,"currency":"EUR"}`, "remit.intent.denied.v1"},
		{merchant.Secret, "POST /v1/redemptions", `{"token":"bad","use_id":"%d","merchant_id":"shop","amount_minor":1,"currency":"EUR"}`, "remit.token.refused.v1"},
	} {
		recorded := func() int64 {
			_, log := w.send(w.RootKey, "GET /v1/log", "")
			return int64(strings.Count(log, kind.event))
		}
		var sent, answered atomic.Int64
		before, began := recorded(), time.Now()
		atOnce(senders, func(int) {
			for sent.Load() < 3*burst {
				response, body := w.send(kind.secret, kind.request, fmt.Sprintf(kind.body, sent.Add(1)))
				if response.StatusCode != http.StatusOK {
					contains(t, body, "refused too often")
					return
				}
				answered.Add(1)
			}
		})
		if got := answered.Load(); got < burst-senders || got > burst+1+int64(time.Since(began).Seconds()) {
			t.Errorf("%s: %d were answered in %v", kind.body, got, time.Since(began))
		}
		equal(t, "recorded of those answered", recorded()-before, answered.Load())
	}
	agent := w.as(denied)
	equal(t, "the retry of a denial", must(agent.Ask(t.Context(), intent(1, "r", "other"))).Replayed, true)
	equal(t, "a call that the policy allows", must(agent.Ask(t.Context(), intent("good", "new", "search"))).Decision, api.Allow)
}
