package decisions

import (
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/harness"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// wrongSecret is the value of every credential that an upstream refuses. It must never be printed.
const wrongSecret = "canary-secret-value"

// brokenPolicy has one of each fault. Every address in it is replaced by that of a fake on loopback.
const brokenPolicy = `
version: 1
tenants: [{tenant_id: acme}]
roles: [{name: bot, scopes: ["tool:*"]}]
observe: [{tenant: acme, until: SOON}]
models:
  - &model {model_id: refused, api: openai, base_url: "PROVIDER/v1", credential: wrong, max_output_tokens: 9,
            usd_per_million: {input: 1, output: 1}}
  - {<<: *model, model_id: misplaced, base_url: "PROVIDER", credential: anthropic}
  - {<<: *model, model_id: keyless, base_url: "UNTOUCHED", credential: unset}
mcp_servers:
  - {server_id: good, owner_team: t, url: "MCP", version: "1.0", last_reviewed: TODAY}
  - {server_id: newer, owner_team: t, url: "MCP", version: "0.9"}
  - {server_id: changed, owner_team: t, url: "MCP"}
  - {server_id: down, owner_team: t, url: "BROKEN/canary-path"}
  - {server_id: keyless, owner_team: t, url: "UNTOUCHED", auth: bearer, credential: unset}
  - {server_id: commandless, owner_team: t}
  - {server_id: crashing, owner_team: t}
api_servers: [{server_id: crm, owner_team: t, url: "UNTOUCHED/v1", credential: crm}]
tools:
  - &tool {tool_id: up, owner_team: t, execution_type: internal_api, server_url: "SKEWED/run", risk_tier: read_only, cost_per_call_usd: 0}
  - {<<: *tool, tool_id: untrusted, server_url: "UNTRUSTED/run"}
  - {<<: *tool, tool_id: keyless, server_url: "UNTOUCHED/run", credential: unset}
  - {tool_id: changed.read, owner_team: t, execution_type: mcp, mcp_server: changed, risk_tier: read_only, cost_per_call_usd: 0,
     schema_hash: "sha256:1111111111111111111111111111111111111111111111111111111111111111"}
webhooks:
  - {url: "BROKEN/canary-path", credential: wrong, events: [limit.warned]}
  - {url: "UNTOUCHED", credential: unset, events: [limit.warned]}
approvers:
  - {user: ann, slack_user_id: U0000000001}
  - {user: left, slack_user_id: U0000000002}
  - {user: typo, slack_user_id: U0000000009}
  - {user: keyless}
approval_policies:
  - {name: default, approvers: [ann], slack_channel: C0000000001}
  - {name: uninvited, slack_channel: C0000000002}
  - {name: mistyped, slack_channel: C0000000009}
  - {name: stuck, approvers: [keyless]}
spending: {issuer: remit.example, currencies: [{currency: USD}]}
rails: {card: {credential: wrong, webhook_credential: unset, cardholder: ich_1}}
`

// runDoctor returns what `remit doctor` prints, and its exit code.
func runDoctor(s *testkit.Server, args ...string) (output string, code int) {
	output, stderr, err := s.TryCLI("", append([]string{"doctor"}, args...)...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	}
	return output + stderr, code
}

// expectFindings checks that each pattern matches a finding together with its fix.
func expectFindings(t *testing.T, output string, patterns ...string) {
	t.Helper()
	joined := regexp.MustCompile(`\n +Fix:`).ReplaceAllString(output, " Fix:")
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(joined) {
			t.Errorf("no finding matches %q", pattern)
		}
	}
	if t.Failed() {
		t.Log(output)
	}
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	serve := func(handler http.HandlerFunc) string {
		server := httptest.NewUnstartedServer(handler)
		server.Config.DisableGeneralOptionsHandler = true
		server.Start()
		t.Cleanup(server.Close)
		return server.URL
	}
	var forbidden atomic.Int32
	untouched := serve(func(http.ResponseWriter, *http.Request) { forbidden.Add(1) })
	skewed := serve(func(w http.ResponseWriter, r *http.Request) {
		if r.RequestURI != "*" {
			forbidden.Add(1)
		}
		w.Header().Set("Date", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))
	})
	// The provider also stands in for Stripe, and repeats a key that it refuses.
	provider := serve(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method != http.MethodGet:
			forbidden.Add(1)
		case !strings.HasPrefix(r.URL.Path, "/v1/"):
			http.NotFound(w, r)
		case r.Header.Get("X-Api-Key") != fakes.ProviderKey || r.Header.Get("Anthropic-Version") == "":
			fakes.Refuse(w, http.StatusUnauthorized, r.Header.Get("Authorization"))
		}
	})
	untrusted := httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	t.Cleanup(untrusted.Close)
	hangsUp := serve(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	mcp := fakes.NewMCP(fakes.MCPScript{Version: "1.0", Tools: []string{testkit.ToolDefinition("read")}})
	t.Cleanup(mcp.Close)
	slack := fakes.NewSlack()
	t.Cleanup(slack.Close)

	s := testkit.NewServer(t, append(slack.Env(), testkit.NoEngine, "REMIT_STRIPE_API_URL="+provider,
		"REMIT_SECRET_ANTHROPIC="+fakes.ProviderKey, "REMIT_SECRET_WRONG="+wrongSecret,
		`REMIT_MCP_COMMANDS=[{server_id: crashing, sandbox: none, env: [TOKEN=`+wrongSecret+`], command: [/bin/sh, -c, 'echo $TOKEN >&2']}]`)...)
	s.Dir = t.TempDir()
	s.Restart()

	t.Run("the starter with one provider's key", func(t *testing.T) {
		s.CLI("init")
		starter := string(testbed.Must(os.ReadFile(filepath.Join(s.Dir, "policy.yaml"))))
		s.Apply(strings.NewReplacer(
			"credential: anthropic}", `credential: anthropic, base_url: "`+provider+`"}`,
			"credential: openai}", `credential: openai, base_url: "`+untouched+`"}`).Replace(starter))
		for _, address := range regexp.MustCompile(`url": "([^"]*)"`).FindAllStringSubmatch(s.CLI("policy"), -1) {
			if address[1] != provider && address[1] != untouched {
				t.Fatalf("the policy has an address that is not a fake's: %s", address[1])
			}
		}
		output, code := runDoctor(s)
		testkit.Equal(t, "exit code", code, 0)
		expectFindings(t, output, "ok .*key in REMIT_SECRET_ANTHROPIC", "skipped .*REMIT_SECRET_OPENAI is not set", "ok +key files")
		for _, warning := range regexp.MustCompile(`WARNING +([^:]+)`).FindAllStringSubmatch(output, -1) {
			if warning[1] != "projection" && warning[1] != "disk" { // this server has no ClickHouse, and the disk is the machine's
				t.Errorf("there is a warning about %s", warning[1])
			}
		}
	})

	t.Run("one of each fault", func(t *testing.T) {
		s.Apply(strings.NewReplacer("PROVIDER", provider, "UNTOUCHED", untouched, "MCP", mcp.URL, "BROKEN", hangsUp, "SKEWED", skewed,
			"UNTRUSTED", untrusted.URL, "TODAY", time.Now().UTC().Format(time.DateOnly),
			"SOON", time.Now().Add(2*time.Hour).UTC().Format(time.RFC3339)).Replace(brokenPolicy))
		bot := s.NewBot()
		testbed.Check(t, os.Chmod(filepath.Join(s.Data, "admin.key"), 0o640))
		output, code := runDoctor(s)
		testkit.Equal(t, "exit code", code, 1)
		expectFindings(t, output,
			"WARNING +projection: .*Fix: Install the engine",
			"WARNING +key files: .*admin.key.*Fix: Run chmod 600",
			"WARNING .*Its clock is .* ahead of Remit's. Fix: .*NTP",
			"WARNING +observing acme: It ends within a day.*Fix: Run remit policy suggest",
			"FAILURE .*refuses the key in REMIT_SECRET_WRONG. Fix: Set REMIT_SECRET_WRONG",
			"WARNING .*no list of models.*Fix: .*ends in /v1",
			"FAILURE .*REMIT_SECRET_UNSET is not set, .* keyless. Fix: .*gateway",
			"ok +good: It answers",
			`FAILURE +newer: It reports version "1.0".*Fix: Run remit mcp review newer`,
			"FAILURE +changed: .*changed.read. Fix: Run remit mcp review changed",
			"FAILURE +down: .*Fix: Check its url",
			"FAILURE +keyless: REMIT_SECRET_UNSET is not set",
			"FAILURE +commandless: .*Fix: Add commandless to the setting mcp_commands",
			"FAILURE +crashing: .*Fix: Check its entry in mcp_commands",
			"FAILURE .*REMIT_SECRET_CRM is not set",
			"FAILURE .*certificate .*Fix: Add its authority",
			"FAILURE .*does not answer in HTTP. Fix: Check the address",
			"FAILURE .*REMIT_SECRET_UNSET is not set. Fix: .*audit",
			"ok +default: Approvers who can vote: 1",
			"WARNING +stuck: .*keyless. Fix: .*approval:decide",
			"ok +channel C0000000001", "FAILURE +channel C0000000002: The bot is not in it. Fix: .*/invite",
			"FAILURE +channel C0000000009: .*channel_not_found",
			"ok +approver ann", "FAILURE +approver left: .*deactivated", "FAILURE +approver typo: .*user_not_found. Fix: Set slack_user_id",
			"FAILURE +rails.card.credential: Stripe refuses", "FAILURE +rails.card.webhook_credential: .*Fix: .*spend-issuer",
		)
		if strings.Contains(output, "canary") || len(slack.Cards()) > 0 || len(mcp.Received("tools/call")) > 0 || forbidden.Load() > 0 {
			t.Errorf("a secret is printed, or a request was made that must not be:\n%s", output)
		}
		testkit.Equal(t, "an agent's key", s.Status(bot.Secret, "POST /v1/doctor", ""), http.StatusForbidden)
	})

	t.Run("Slack's token", func(t *testing.T) {
		slack.SetScopes("chat:write")
		output, _ := runDoctor(s)
		expectFindings(t, output, "skipped +channel C0000000001: .*Fix: Add channels:read", "skipped +approver ann: .*Fix: Add users:read")
		slack.SetScopes("users:read")
		output, _ = runDoctor(s)
		expectFindings(t, output, "FAILURE +bot token: .*Fix: Add chat:write")
		slack.Fail("auth.test", "token_revoked")
		output, _ = runDoctor(s, "--json")
		testkit.Contains(t, output, "Slack refuses it: token_revoked")
		testkit.Equal(t, "the first finding", testkit.Decode[api.Diagnosis](output).Findings[0].Status, api.SetupOK)
	})

	t.Run("a wrong key, and no server", func(t *testing.T) {
		other := &testkit.Server{T: t, Program: s.Program, Remit: &harness.Remit{URL: s.URL}}
		other.RootKey = api.SecretPrefix + "wrong"
		output, _ := runDoctor(other)
		expectFindings(t, output, "ok +server", "FAILURE +key: .*Fix: Set REMIT_KEY")

		other.URL = hangsUp
		settings := filepath.Join(t.TempDir(), "remit.yaml")
		testbed.Check(t, os.WriteFile(settings, []byte("lisen: x\nmcp_commands: [{server_id: a, command: [missing], sandbox: none}]"), 0o600))
		output, code := runDoctor(other, "--config", settings, "--data", s.Data)
		testkit.Equal(t, "exit code", code, 1)
		expectFindings(t, output, "FAILURE +settings: lisen is not a setting", "FAILURE +server: .*Fix: Start it with remit up",
			"WARNING +key files", "FAILURE +command of a: There is no program missing")
	})
}
