package audit_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestTheStandardLibraryVerifiesWebhooksUnderEveryFormOfSecret(t *testing.T) {
	testbed.OnlyWithAll(t, "needs Node.js and the Standard Webhooks package")
	t.Parallel()
	type delivery struct {
		Secret  string            `json:"secret"`
		Format  string            `json:"format,omitempty"`
		Headers map[string]string `json:"headers"`
		Body    string            `json:"body"`
	}
	forms := map[string]delivery{
		"prefixed": {Secret: "whsec_c2VjcmV0LW9mLXRoZS13ZWJob29rcw=="},
		"bare":     {Secret: "c2VjcmV0LW9mLXRoZS13ZWJob29rcw=="},
		"unpadded": {Secret: "whsec_c2VjcmV0LW9mLXRoZS13ZWJob29rcw"},
		"hex":      {Secret: "00112233445566778899aabbccddeeff"},
		"phrase":   {Secret: "not-base64 at all", Format: "raw"},
	}
	received := make(chan delivery, 2*len(forms))
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		got := forms[r.URL.Path[1:]]
		got.Body = string(testbed.Must(io.ReadAll(r.Body)))
		got.Headers = map[string]string{}
		for name := range r.Header {
			got.Headers[name] = r.Header.Get(name)
		}
		received <- got
	}))
	defer receiver.Close()
	env := []string{testkit.NoEngine}
	webhooks := "webhooks:\n"
	for name, form := range forms {
		env = append(env, "REMIT_SECRET_"+strings.ToUpper(name)+"="+form.Secret)
		webhooks += fmt.Sprintf("  - {url: '%s/%s', credential: %[2]s, events: [freeze.set]}\n", receiver.URL, name)
	}
	f := testkit.StartApprovals(t, env...)
	f.Apply(testkit.BasePolicy + webhooks)
	f.CLI("freeze", "--tool", "quiet", "--reason", "r")
	testbed.Eventually(t, "each is delivered", func() bool { return len(received) >= len(forms) })
	for range forms {
		testkit.Contains(t, f.RunProgram("node", "e2e/audit/testdata/webhook.js", string(testbed.Must(json.Marshal(<-received)))),
			"remit.freeze.set.v1")
	}
}

func TestWebhooksAreSignedRetriedAndOutliveARestart(t *testing.T) {
	t.Parallel()
	const secret = "whsec_c2VjcmV0LW9mLXRoZS13ZWJob29rcw=="
	var mu sync.Mutex
	var attempts, delivered []string
	accepting := false
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		body := testbed.Must(io.ReadAll(r.Body))
		if err := testbed.Must(standardwebhooks.NewWebhook(secret)).Verify(body, r.Header); err != nil {
			t.Error(err)
		}
		if r.URL.Path == "/alerts" {
			attempts = append(attempts, r.Header.Get("Webhook-Id"))
		}
		if !accepting || r.URL.Path != "/alerts" {
			http.Error(w, "canary", http.StatusBadGateway)
			return
		}
		delivered = append(delivered, string(body))
	}))
	defer receiver.Close()
	locked := func(check func() bool) func() bool {
		return func() bool {
			mu.Lock()
			defer mu.Unlock()
			return check()
		}
	}

	s := testkit.Start(t, "", "REMIT_SECRET_ALERTS="+secret)
	s.Apply(testkit.BasePolicy + strings.ReplaceAll(`limits: [{name: day, per: [tenant], window: 24h, max_calls: 4, warn_at: 0.5}]
webhooks:
  - {url: URL/alerts, credential: alerts, events: [limit.warned, freeze.set]}
  - {url: URL/broken, credential: alerts, events: [freeze.set]}
  - {url: URL/unsigned, credential: unset, events: [freeze.set]}`, "URL", receiver.URL))
	bot := s.As(s.NewBot())
	for id := range 4 {
		testbed.Must(bot.Ask(t.Context(), testkit.Intent(id, "run", "search")))
	}
	s.CLI("freeze", "--all", "--reason", "canary")
	testbed.Eventually(t, "each is tried again", locked(func() bool { return len(attempts) >= 4 }))
	s.Kill()
	locked(func() bool {
		accepting = true
		return true
	})()
	s.Env = append(s.Env, "REMIT_DELIVERY_PATIENCE=1s")
	s.Restart()
	testbed.Eventually(t, "the others are given up", func() bool {
		return s.SQL("SELECT cause FROM failed_deliveries ORDER BY destination") == "it answered 502 REMIT_SECRET_UNSET is not set"
	})
	testbed.Eventually(t, "both are recorded", func() bool {
		return s.SQL("SELECT count() FROM events WHERE type = 'remit.webhook.delivered.v1'") == "2"
	})
	s.Restart()
	s.SQL("SELECT 1")

	mu.Lock()
	defer mu.Unlock()
	slices.Sort(attempts)
	testkit.Equal(t, "deliveries, and their ids", fmt.Sprint(len(delivered), len(slices.Compact(attempts))), "2 2")
	testkit.Contains(t, fmt.Sprint(delivered), "remit.freeze.set.v1", "remit.limit.warned.v1", `"remaining_calls":2`)
	testkit.Equal(t, "free text is sent or logged", strings.Contains(fmt.Sprint(delivered)+s.CLI("log", "export"), "canary"), false)
}
