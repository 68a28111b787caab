package decisions_test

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
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/services/gateway"
)

func TestATenantThatReachesMaxIntentsStarvesNoOther(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "", testkit.NoEngine, "REMIT_MAX_INTENTS=40")
	admitted := func(tenant string) (count int) {
		key := s.CreateKey(api.Grant{Tenant: tenant, Role: "bot"})
		for ; ; count++ {
			response, body := s.Send(key.Secret, "POST /v1/intents", fmt.Sprintf(`{"intent_id":"%d","run_id":"r","tool":"search"}`, count))
			if response.StatusCode != http.StatusOK {
				testkit.Equal(t, body, fmt.Sprint(response.StatusCode, " ", response.Header.Get("Retry-After")), "429 1")
				return count
			}
		}
	}
	testkit.Equal(t, "the first tenant's intents", admitted("acme"), 40)
	testkit.Equal(t, "the second's", admitted("globex"), 2)
}

func TestAFloodFromOneTenantIsRefusedWhileAnotherIsAnswered(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "", testkit.NoEngine)
	flooder := s.NewBot()
	other := s.As(s.CreateKey(api.Grant{Tenant: "globex", Role: "bot"}))
	conn := testbed.Must(nats.Connect(s.NATSURL, nats.Token(flooder.Secret)))
	defer conn.Close()
	var refused atomic.Int64
	testbed.Must(conn.Subscribe(api.DecisionsSubject(flooder.KeyID), func(answer *nats.Msg) {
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
		testkit.Equal(t, "the other tenant's decision",
			testbed.Must(other.Ask(t.Context(), testkit.Intent(sent, "r", "search"))).Decision, api.Allow)
	}
}

func TestAFloodOfBadKeysLeavesNothingInEitherLog(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "", testkit.NoEngine, "REMIT_SLACK_SIGNING_SECRET=s",
		"REMIT_SLACK_BOT_TOKEN=xoxb-1", "REMIT_SLACK_API_URL=http://127.0.0.1:0/")
	revoked := s.NewBot()
	good := s.As(s.NewBot())
	s.CLI("key", "revoke", revoked.KeyID)
	testbed.Eventually(t, "the engine's absence is reported", func() bool { return strings.Contains(s.Output(), testkit.OutageMessage) })
	size := testbed.Must(s.Root().Checkpoint(t.Context())).Size
	printed := s.Output()
	routes := []string{
		"POST /v1/intents",
		"POST /v1/spend-tokens",
		"POST /v1/redemptions",
		"POST /mcp",
		"POST /hooks/claude",
		"POST /openai/v1/chat/completions",
		"PUT /v1/policy", "POST /slack/interactions", "POST /stripe/webhook", "POST /console/sign-in",
	}
	testkit.Concurrently(len(routes), func(route int) {
		for i := range 50 {
			secret := []string{revoked.Secret, fmt.Sprint(api.SecretPrefix, i), ""}[i%3]
			if response, body := s.Send(secret, routes[route], testkit.IntentJSON(`"user":"u"`)); response.StatusCode < 400 &&
				!strings.Contains(body, `"deny"`) {
				t.Errorf("%s answered %s", routes[route], body)
			}
			if i < 3 {
				_, err := nats.Connect(s.NATSURL, nats.Token(secret))
				testkit.Contains(t, fmt.Sprint(err), "Authorization Violation")
			}
		}
	})
	testkit.Equal(t, "the size of the log", testbed.Must(s.Root().Checkpoint(t.Context())).Size, size)
	testkit.Equal(t, "the process's log", s.Output(), printed)
	testkit.Equal(t, "a good key's decision", testbed.Must(good.Ask(t.Context(), testkit.Intent(1, "r", "search"))).Decision, api.Allow)
}

func TestShutdownFinishesCallsInFlight(t *testing.T) {
	t.Parallel()
	arrived, release := make(chan struct{}), make(chan struct{})
	tool := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		close(arrived)
		<-release
		_, _ = io.WriteString(w, `{"sent":true}`)
	}))
	defer tool.Close()
	s := testkit.Start(t, "", testkit.NoEngine)
	s.Apply(strings.Replace(testkit.BasePolicy,
		"tool_id: quiet, owner_team: t, execution_type: local_sdk, risk_tier: read_only, cost_per_call_usd: 0,",
		"tool_id: quiet, owner_team: t, execution_type: internal_api, server_url: '"+
			tool.URL+"', risk_tier: read_only, cost_per_call_usd: 2,", 1) +
		"limits: [{name: cap, per: [run], max_cost_usd: 5}]")
	key := s.NewBot()
	var call sync.WaitGroup
	call.Go(func() {
		response, body := s.Send(key.Secret, "POST /v1/calls", `{"intent_id":"1","run_id":"run","tool":"quiet"}`)
		testkit.Contains(t, fmt.Sprint(response.StatusCode, body), "200", `"sent":true`)
	})
	<-arrived
	s.Signal(syscall.SIGTERM)
	testbed.Eventually(t, "no new connection is taken", func() bool {
		conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
		return err != nil || conn.Close() != nil
	})
	close(release)
	call.Wait()
	testbed.Check(t, s.Wait())

	s.Restart()
	budget := testbed.Must(s.Root().Budgets(t.Context(), "run", client.Page{})).Items[0]
	testkit.Equal(t, "spent and held", fmt.Sprint(budget.SpentUSD, budget.HeldUSD), "2 0")
}
