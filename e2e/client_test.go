package e2e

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
)

func TestGuardRunsOnlyWhatIsPermittedAndAlwaysReports(t *testing.T) {
	t.Parallel()
	w := start(t, "")
	bot, ran := w.as(w.bot()), 0
	guard := func(ctx context.Context, id, tool string, run func(*client.Call) error) error {
		return bot.Guard(ctx, intent(id, "run", tool), func(_ context.Context, call *client.Call) error { ran++; return run(call) })
	}
	succeed, failure := func(*client.Call) error { return nil }, errors.New("it broke")

	equal(t, "success", guard(t.Context(), "a", "ticket", func(call *client.Call) error {
		call.CostUSD, call.RollbackRef = new(api.Dollar), "T-1"
		return nil
	}), nil)
	equal(t, "failure", guard(t.Context(), "b", "ticket", func(*client.Call) error { return failure }), failure)
	ctx, cancel := context.WithCancel(t.Context())
	_ = guard(ctx, "c", "ticket", func(*client.Call) error { cancel(); return context.DeadlineExceeded })
	func() {
		defer func() { equal(t, "the panic", recover(), any("boom")) }()
		_ = guard(t.Context(), "d", "ticket", func(*client.Call) error { panic("boom") })
	}()
	equal(t, "reports", w.sql("SELECT outcome, cost_usd FROM tool_calls ORDER BY intent_id"), "success,1 error,10 timeout,10 error,10")

	denied, _ := errors.AsType[*client.Denied](guard(t.Context(), "e", "other", succeed))
	equal(t, "a denial", denied.Reason, api.ReasonMissingScope)
	contains(t, guard(t.Context(), "a", "ticket", succeed).Error(), "has ended")
	must(bot.Ask(t.Context(), intent("f", "run", "search")))
	equal(t, "someone else's allow", guard(t.Context(), "f", "search", succeed), client.ErrAlreadyAllowed)
	w.Kill()
	ctx, cancel = context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	equal(t, "it passes without Remit", guard(ctx, "", "search", succeed) == nil, false)
	equal(t, "calls that ran", ran, 4)
}

func TestAToolAcceptsEachPermitOnceForExactlyItsCall(t *testing.T) {
	t.Parallel()
	w := start(t, "", noEngine)
	key := w.key(api.Grant{Tenant: "acme", Role: "bot", User: "u"})
	verifier := client.NewVerifier(w.steadyAddress())
	var ahead, runs atomic.Int64
	verifier.Now = func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }
	server := httptest.NewServer(verifier.Require("search", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		runs.Add(1)
		fmt.Fprint(w, client.PermitFrom(r.Context()).User, " ", string(must(io.ReadAll(r.Body))))
	})))
	defer server.Close()
	tool := &world{t: t, Remit: &harness.Remit{URL: server.URL}}
	call := func(permit, arguments string) string {
		_, answer := tool.send("", "POST /", arguments, "Remit-Permit", permit)
		return answer
	}
	const arguments, canonical = `{"q": "é", "id": 9007199254740993}`, `{"id":9007199254740993,"q":"é"}`
	permitFor := func(id, tool string) string {
		return must(w.as(key).Ask(t.Context(), api.Intent{IntentID: id, RunID: "run", Tool: tool, User: "u", Arguments: []byte(arguments)})).Permit
	}

	permit := permitFor("1", "search")
	parts := strings.Split(permit, ".")
	encode, claims := base64.RawURLEncoding.EncodeToString, string(must(base64.RawURLEncoding.DecodeString(parts[1])))
	contains(t, claims, fmt.Sprintf(`"arguments_sha256":"%x"`, sha256.Sum256([]byte(canonical))), `"tenant":"acme"`, `"intent_id":"1"`, `"registry_version":3`)
	contains(t, call("", arguments), "missing")
	contains(t, call(parts[0]+"."+encode([]byte(strings.Replace(claims, "acme", "evil", 1)))+"."+parts[2], arguments), "not signed by Remit")
	contains(t, call(encode([]byte(`{"alg":"none","typ":"remit-permit+jwt"}`))+"."+parts[1]+".", arguments), "not signed by Remit")
	contains(t, call(permit, strings.Replace(arguments, "993", "992", 1)), "other arguments")
	contains(t, call(permitFor("2", "quiet"), arguments), "another tool")
	equal(t, "uses of one permit", allows(t, 20, func(int) *api.Decision {
		if answer := call(permit, canonical); answer != "u "+canonical {
			contains(t, answer, "already been used")
			return &api.Decision{Reason: api.ReasonLimitReached, Limit: "once", Continuation: new(api.Continuation)}
		}
		return &api.Decision{Permit: permit}
	}), 1)

	before := permitFor("3", "search")
	w.cli("signing-key", "rotate")
	after := permitFor("4", "search")
	equal(t, "the header changes", strings.HasPrefix(after, parts[0]), false)
	contains(t, call(before, arguments)+call(after, arguments), "u "+arguments+"u "+arguments)
	w.restart()
	equal(t, "both permits after a restart", permitFor("3", "search")+permitFor("4", "search"), before+after)
	offline := client.NewOfflineVerifier(*must(w.root().JWKS(t.Context())))
	fresh := permitFor("5", "search")
	equal(t, "offline", must(offline.Verify(t.Context(), fresh, "search", []byte(arguments))).IntentID, "5")

	ahead.Store(int64(api.PermitLifetime))
	contains(t, call(fresh, arguments), "expired")
	equal(t, "runs of the tool", runs.Load(), 3)
}
