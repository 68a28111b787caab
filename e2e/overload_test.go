package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/services/gateway"
)

func TestATenantThatFillsTheMemoryOfIntentsStarvesNoOther(t *testing.T) {
	t.Parallel()
	w := start(t, "", noEngine, "REMIT_MAX_INTENTS=40")
	admitted := func(tenant string) (count int) {
		key := w.key(api.Grant{Tenant: tenant, Role: "bot"})
		for ; ; count++ {
			response, body := w.send(key.Secret, "POST /v1/intents", fmt.Sprintf(`{"intent_id":"%d","run_id":"r","tool":"search"}`, count))
			if response.StatusCode != http.StatusOK {
				equal(t, body, fmt.Sprint(response.StatusCode, " ", response.Header.Get("Retry-After")), "429 1")
				return count
			}
		}
	}
	equal(t, "the first tenant's intents", admitted("acme"), 40)
	equal(t, "the second's", admitted("globex"), 2)
}

func TestAFloodFromOneTenantIsRefusedWhileAnotherIsAnswered(t *testing.T) {
	t.Parallel()
	w := start(t, "", noEngine)
	flooder, other := w.bot(), w.as(w.key(api.Grant{Tenant: "globex", Role: "bot"}))
	conn := must(nats.Connect(w.NATSURL, nats.Token(flooder.Secret)))
	defer conn.Close()
	var refused atomic.Int64
	must(conn.Subscribe(api.DecisionsSubject(flooder.KeyID), func(answer *nats.Msg) {
		if strings.Contains(string(answer.Data), `"status":429`) {
			refused.Add(1)
		}
	}))
	for sent := 0; refused.Load() == 0; {
		if sent > 20*gateway.MaxInFlight {
			t.Fatal("nothing was refused")
		}
		for range gateway.MaxInFlight + gateway.MaxAsking {
			sent++
			testbed.Check(t, conn.Publish(api.IntentsSubject(flooder.KeyID), fmt.Appendf(nil,
				`{"specversion":"1.0","id":"1","source":"s","type":"remit.intent.v1","data":{"intent_id":"%d","run_id":"r","tool":"search"}}`, sent)))
		}
		testbed.Check(t, conn.Flush())
		equal(t, "the other tenant's decision", must(other.Ask(t.Context(), intent(sent, "r", "search"))).Decision, api.Allow)
	}
}

func TestAFloodOfBadKeysLeavesNothingInEitherLog(t *testing.T) {
	t.Parallel()
	w := start(t, "", noEngine, "REMIT_SLACK_SIGNING_SECRET=s", "REMIT_SLACK_BOT_TOKEN=xoxb-1", "REMIT_SLACK_API_URL=http://127.0.0.1:0/")
	revoked, good := w.bot(), w.as(w.bot())
	w.cli("key", "revoke", revoked.KeyID)
	testbed.Eventually(t, "the engine's absence is reported", func() bool { return strings.Contains(w.Output(), outage) })
	size, printed := must(w.root().Checkpoint(t.Context())).Size, w.Output()
	routes := []string{"POST /v1/intents", "POST /v1/spend-tokens", "POST /v1/redemptions", "POST /mcp", "POST /hooks/claude", "POST /openai/v1/chat/completions",
		"PUT /v1/policy", "POST /slack/interactions", "POST /stripe/webhook", "POST /console/sign-in"}
	atOnce(len(routes), func(route int) {
		for i := range 50 {
			secret := []string{revoked.Secret, fmt.Sprint(api.SecretPrefix, i), ""}[i%3]
			if response, body := w.send(secret, routes[route], asking(`"user":"u"`)); response.StatusCode < 400 && !strings.Contains(body, `"deny"`) {
				t.Errorf("%s answered %s", routes[route], body)
			}
			if i < 3 {
				_, err := nats.Connect(w.NATSURL, nats.Token(secret))
				contains(t, fmt.Sprint(err), "Authorization Violation")
			}
		}
	})
	equal(t, "the size of the log", must(w.root().Checkpoint(t.Context())).Size, size)
	equal(t, "the process's log", w.Output(), printed)
	equal(t, "a good key's decision", must(good.Ask(t.Context(), intent(1, "r", "search"))).Decision, api.Allow)
}

func TestAStopFinishesWhatIsUnderWay(t *testing.T) {
	t.Parallel()
	arrived, release := make(chan struct{}), make(chan struct{})
	tool := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		close(arrived)
		<-release
		_, _ = io.WriteString(w, `{"sent":true}`)
	}))
	defer tool.Close()
	w := start(t, "", noEngine)
	w.apply(strings.Replace(basePolicy, "tool_id: quiet, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0,",
		"tool_id: quiet, owner_team: t, execution_type: internal_api, server_url: '"+tool.URL+"', risk_tier: read_only, cost_per_call_usd: 2,", 1) +
		"limits: [{name: cap, per: [run], max_cost_usd: 5}]")
	key := w.bot()
	var call sync.WaitGroup
	call.Go(func() {
		response, body := w.send(key.Secret, "POST /v1/calls", `{"intent_id":"1","run_id":"run","tool":"quiet"}`)
		contains(t, fmt.Sprint(response.StatusCode, body), "200", `"sent":true`)
	})
	<-arrived
	w.Signal(syscall.SIGTERM)
	testbed.Eventually(t, "no new connection is taken", func() bool {
		conn, err := net.Dial("tcp", strings.TrimPrefix(w.URL, "http://"))
		return err != nil || conn.Close() != nil
	})
	close(release)
	call.Wait()
	testbed.Check(t, w.Wait())

	w.restart()
	budget := must(w.root().Budgets(t.Context(), "run", client.Page{})).Items[0]
	equal(t, "spent and held", fmt.Sprint(budget.SpentUSD, budget.HeldUSD), "2 0")
}
