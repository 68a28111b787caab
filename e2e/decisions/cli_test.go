package decisions_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestTheStarterPolicysRolesDoWhatTheySay(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "", testkit.NoEngine)
	file := filepath.Join(t.TempDir(), "policy.yaml")
	s.CLI("init", file)
	_, stderr, _ := s.TryCLI("", "init", file)
	testkit.Contains(t, stderr, "exists")
	testkit.Contains(t, s.CLI("apply", "-f", file, "--dry-run"), "+ roles support-bot", "- roles bot", "Dry run")
	if applied := s.CLI("apply", "-f", file); strings.Contains(applied, "costs money") || strings.Contains(applied, "matches no tool") {
		t.Errorf("the starter policy is risky: %s", applied)
	}

	for n, test := range []struct {
		role, tool, arguments string
		reason                api.Reason
	}{
		{"developer-assistant", "deploy.release", `{"service":"s","environment":"staging"}`, ""},
		{"developer-assistant", "deploy.release", `{"service":"s","environment":"production"}`, api.ReasonConditionFailed},
		{"developer-assistant", "repo.push", `{"branch":"main"}`, api.ReasonConditionFailed},
		{"support-bot", "crm.create_ticket", `{"subject":"s"}`, ""},
		{"support-bot", "billing.refund", `{}`, api.ReasonToolBlocked},
		{"analyst-agent", "warehouse.query", `{"sql":"q","max_rows":1000}`, ""},
		{"analyst-agent", "warehouse.query", `{"sql":"q"}`, api.ReasonConditionFailed},
		{"analyst-agent", "warehouse.export", `{}`, api.ReasonToolBlocked},
		{"admin-agent", "iam.list_members", `{}`, ""},
		{"reseller-agent", "docs.search", `{"query":"q"}`, ""},
	} {
		key := testkit.Decode[api.NewKey](s.CLI("key", "create", "--tenant", "acme", "--role", test.role, "--customer", "c1", "--json"))
		asked := api.Intent{IntentID: "i", RunID: fmt.Sprint(n), Tool: test.tool, Arguments: []byte(test.arguments)}
		testkit.Equal(t, fmt.Sprint(test), testbed.Must(s.As(&key).Ask(t.Context(), asked)).Reason, test.reason)
	}
	testkit.Contains(t, strings.Join(strings.Fields(s.CLI("budgets")), " "), "customer-month acme customer=c1 USD 50 0.001 0 49.999")
	_, stderr, _ = s.TryCLI("", "key", "create", "--tenant", "acme", "--role", "admin-agent", "--ttl", "2h")
	testkit.Contains(t, stderr, "max_key_ttl")

	old := s.CLI("policy", "--version", "2")
	testkit.Contains(t, old, `"tool_id": "search"`)
	stdout, _, _ := s.TryCLI(old, "apply", "-f", "-")
	testkit.Contains(t, stdout, "+ roles bot", "the role support-bot is removed")
}

func TestFreezesFromTheCommandLine(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "", testkit.NoEngine)
	key := s.NewBot()
	freeze := testkit.Decode[api.Freeze](s.CLI("freeze", "--tenant", "acme", "--run", "bad", "--reason", "It loops", "--json"))
	s.Restart()
	testkit.Contains(t, s.CLI("freeze", "list"), "tenant=acme run_id=bad", "It loops")
	for id, want := range map[string]api.Reason{"bad": api.ReasonFrozen, "good": ""} {
		testkit.Equal(t, id, testbed.Must(s.As(key).Ask(t.Context(), testkit.Intent(id, id, "search"))).Reason, want)
	}
	s.CLI("unfreeze", freeze.FreezeID)
	testkit.Contains(t, s.CLI("freeze", "list"), "Nothing is frozen")
	testkit.Contains(t, s.CLI("key", "list"), key.KeyID, "user=admin")
	testkit.Contains(t, s.CLI("version"), "log format 1")
}

func TestUpSaysWhyItCannotStart(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "", testkit.NoEngine)
	settings := filepath.Join(t.TempDir(), "remit.yaml")
	if err := os.WriteFile(settings, []byte("retry_windw: 2h\nrun_idle: 60\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	const free = "127.0.0.1:0"
	for want, args := range map[string][]string{
		"another Remit is running":           {"--data", s.Data},
		"with --listen":                      {"--listen", strings.TrimPrefix(s.URL, "http://")},
		"with --nats-listen":                 {"--nats-listen", strings.TrimPrefix(s.NATSURL, "nats://")},
		"with --clickhouse-listen":           {"--clickhouse-listen", strings.TrimPrefix(s.ClickHouseURL, "http://")},
		"retry_windw is not a setting":       {"--config", settings},
		"run_idle must be a duration":        {"--config", settings},
		"a ClickHouse DSN must look like":    {"--clickhouse-dsn", "http://me:canary@[bad"},
		"connect to the NATS server of nats": {"--nats-url", "nats://me:canary@[bad"},
	} {
		command := []string{"up"}
		for flag, value := range map[string]string{
			"--data": t.TempDir(), "--listen": free, "--nats-listen": free, "--clickhouse-listen": free, args[0]: args[1],
		} {
			command = append(command, flag, value)
		}
		_, stderr, err := s.TryCLI("", command...)
		if err == nil || !strings.Contains(stderr, want) || strings.Contains(stderr, "canary") {
			t.Errorf("%q: got %s; want %s", args, stderr, want)
		}
	}
}

func TestDeletingAdminKeyReplacesTheRootKey(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "", testkit.NoEngine)
	old := s.RootKey
	if err := os.Remove(filepath.Join(s.Data, "admin.key")); err != nil {
		t.Fatal(err)
	}
	s.Restart()
	testkit.Equal(t, "the old key", s.Status(old, "GET /v1/keys", ""), 401)
	testkit.Equal(t, "the new key", s.Status(s.RootKey, "GET /v1/keys", ""), 200)
}
