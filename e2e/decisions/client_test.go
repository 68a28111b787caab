package decisions_test

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/harness"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestGuardRunsOnlyWhatIsPermittedAndAlwaysReports(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "")
	bot := s.As(s.NewBot())
	ran := 0
	guard := func(ctx context.Context, id, tool string, run func(*client.Call) error) error {
		return bot.Guard(ctx, testkit.Intent(id, "run", tool), func(_ context.Context, call *client.Call) error {
			ran++
			return run(call)
		})
	}
	succeed := func(*client.Call) error { return nil }
	failure := errors.New("it broke")

	testkit.Equal(t, "success", guard(t.Context(), "a", "ticket", func(call *client.Call) error {
		call.CostUSD = new(api.Dollar)
		call.RollbackRef = "T-1"
		return nil
	}), nil)
	testkit.Equal(t, "failure", guard(t.Context(), "b", "ticket", func(*client.Call) error { return failure }), failure)
	ctx, cancel := context.WithCancel(t.Context())
	_ = guard(ctx, "c", "ticket", func(*client.Call) error {
		cancel()
		return context.DeadlineExceeded
	})
	func() {
		defer func() { testkit.Equal(t, "the panic", recover(), any("boom")) }()
		_ = guard(t.Context(), "d", "ticket", func(*client.Call) error { panic("boom") })
	}()
	testkit.Equal(t, "reports", s.SQL("SELECT outcome, cost_usd FROM tool_calls ORDER BY intent_id"),
		"success,1 error,10 timeout,10 error,10")

	denied, _ := errors.AsType[*client.Denied](guard(t.Context(), "e", "other", succeed))
	testkit.Equal(t, "a denial", denied.Reason, api.ReasonMissingScope)
	testkit.Contains(t, guard(t.Context(), "a", "ticket", succeed).Error(), "has ended")
	testbed.Must(bot.Ask(t.Context(), testkit.Intent("f", "run", "search")))
	testkit.Equal(t, "someone else's allow", guard(t.Context(), "f", "search", succeed), client.ErrAlreadyAllowed)
	s.Kill()
	ctx, cancel = context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	testkit.Equal(t, "it passes without Remit", guard(ctx, "", "search", succeed) == nil, false)
	testkit.Equal(t, "calls that ran", ran, 4)
}

func TestAToolAcceptsEachPermitOnceForExactlyItsCall(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "", testkit.NoEngine)
	key := s.CreateKey(api.Grant{Tenant: "acme", Role: "bot", User: "u"})
	verifier := client.NewVerifier(s.StableURL())
	var ahead, runs atomic.Int64
	verifier.Now = func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }
	server := httptest.NewServer(verifier.Require("search", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		runs.Add(1)
		fmt.Fprint(w, client.PermitFrom(r.Context()).User, " ", string(testbed.Must(io.ReadAll(r.Body))))
	})))
	defer server.Close()
	tool := &testkit.Server{T: t, Remit: &harness.Remit{URL: server.URL}}
	call := func(permit, arguments string) string {
		_, answer := tool.Send("", "POST /", arguments, "Remit-Permit", permit)
		return answer
	}
	const arguments, canonical = `{"q": "é", "id": 9007199254740993}`, `{"id":9007199254740993,"q":"é"}`
	permitFor := func(id, tool string) string {
		return testbed.Must(s.As(key).Ask(t.Context(),
			api.Intent{IntentID: id, RunID: "run", Tool: tool, User: "u", Arguments: []byte(arguments)})).Permit
	}

	permit := permitFor("1", "search")
	parts := strings.Split(permit, ".")
	encode := base64.RawURLEncoding.EncodeToString
	claims := string(testbed.Must(base64.RawURLEncoding.DecodeString(parts[1])))
	testkit.Contains(t, claims, fmt.Sprintf(`"arguments_sha256":"%x"`, sha256.Sum256([]byte(canonical))),
		`"tenant":"acme"`, `"intent_id":"1"`, `"registry_version":3`)
	testkit.Contains(t, call("", arguments), "missing")
	testkit.Contains(t, call(parts[0]+"."+encode([]byte(strings.Replace(claims, "acme", "evil", 1)))+"."+parts[2], arguments),
		"not signed by Remit")
	testkit.Contains(t, call(encode([]byte(`{"alg":"none","typ":"remit-permit+jwt"}`))+"."+parts[1]+".", arguments), "not signed by Remit")
	testkit.Contains(t, call(permit, strings.Replace(arguments, "993", "992", 1)), "other arguments")
	testkit.Contains(t, call(permitFor("2", "quiet"), arguments), "another tool")
	testkit.Equal(t, "uses of one permit", testkit.CountPermits(t, 20, func(int) *api.Decision {
		if answer := call(permit, canonical); answer != "u "+canonical {
			testkit.Contains(t, answer, "already been used")
			return &api.Decision{Reason: api.ReasonLimitReached, Limit: "once", Continuation: new(api.Continuation)}
		}
		return &api.Decision{Permit: permit}
	}), 1)

	before := permitFor("3", "search")
	s.CLI("signing-key", "rotate")
	after := permitFor("4", "search")
	testkit.Equal(t, "the header changes", strings.HasPrefix(after, parts[0]), false)
	testkit.Contains(t, call(before, arguments)+call(after, arguments), "u "+arguments+"u "+arguments)
	s.Restart()
	testkit.Equal(t, "both permits after a restart", permitFor("3", "search")+permitFor("4", "search"), before+after)
	offline := client.NewOfflineVerifier(*testbed.Must(s.Root().JWKS(t.Context())))
	fresh := permitFor("5", "search")
	testkit.Equal(t, "offline", testbed.Must(offline.Verify(t.Context(), fresh, "search", []byte(arguments))).IntentID, "5")

	ahead.Store(int64(api.PermitLifetime))
	testkit.Contains(t, call(fresh, arguments), "expired")
	testkit.Equal(t, "runs of the tool", runs.Load(), 3)
}
