package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
)

func TestTheStarterPolicysRolesDoWhatTheySay(t *testing.T) {
	t.Parallel()
	w := start(t, "", noEngine)
	file := filepath.Join(t.TempDir(), "policy.yaml")
	w.cli("init", file)
	_, stderr, _ := w.try("", "init", file)
	contains(t, stderr, "exists")
	contains(t, w.cli("apply", "-f", file, "--dry-run"), "+ roles support-bot", "- roles bot", "Dry run")
	if applied := w.cli("apply", "-f", file); strings.Contains(applied, "costs money") || strings.Contains(applied, "matches no tool") {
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
		key := decode[api.NewKey](w.cli("key", "create", "--tenant", "acme", "--role", test.role, "--customer", "c1", "--json"))
		asked := api.Intent{IntentID: "i", RunID: fmt.Sprint(n), Tool: test.tool, Arguments: []byte(test.arguments)}
		equal(t, fmt.Sprint(test), must(w.as(&key).Ask(t.Context(), asked)).Reason, test.reason)
	}
	contains(t, strings.Join(strings.Fields(w.cli("budgets")), " "), "customer-month acme customer=c1 USD 50 0.001 0 49.999")
	_, stderr, _ = w.try("", "key", "create", "--tenant", "acme", "--role", "admin-agent", "--ttl", "2h")
	contains(t, stderr, "max_key_ttl")

	old := w.cli("policy", "--version", "2")
	contains(t, old, `"tool_id": "search"`)
	stdout, _, _ := w.try(old, "apply", "-f", "-")
	contains(t, stdout, "+ roles bot", "the role support-bot is removed")
}

func TestFreezesFromTheCommandLine(t *testing.T) {
	t.Parallel()
	w := start(t, "", noEngine)
	key := w.bot()
	freeze := decode[api.Freeze](w.cli("freeze", "--tenant", "acme", "--run", "bad", "--reason", "It loops", "--json"))
	w.restart()
	contains(t, w.cli("freeze", "list"), "tenant=acme run_id=bad", "It loops")
	for id, want := range map[string]api.Reason{"bad": api.ReasonFrozen, "good": ""} {
		equal(t, id, must(w.as(key).Ask(t.Context(), intent(id, id, "search"))).Reason, want)
	}
	w.cli("unfreeze", freeze.FreezeID)
	contains(t, w.cli("freeze", "list"), "Nothing is frozen")
	contains(t, w.cli("key", "list"), key.KeyID, "user=admin")
	contains(t, w.cli("version"), "log format 1")
}

func TestUpSaysWhyItCannotStart(t *testing.T) {
	t.Parallel()
	w := start(t, "", noEngine)
	settings := filepath.Join(t.TempDir(), "remit.yaml")
	if err := os.WriteFile(settings, []byte("retry_windw: 2h\nrun_idle: 60\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	const free = "127.0.0.1:0"
	for want, args := range map[string][]string{
		"another Remit is running":           {"--data", w.Data},
		"with --listen":                      {"--listen", strings.TrimPrefix(w.URL, "http://")},
		"with --nats-listen":                 {"--nats-listen", strings.TrimPrefix(w.NATSURL, "nats://")},
		"with --clickhouse-listen":           {"--clickhouse-listen", strings.TrimPrefix(w.ClickHouseURL, "http://")},
		"retry_windw is no setting":          {"--config", settings},
		"run_idle must be a duration":        {"--config", settings},
		"a ClickHouse DSN must look like":    {"--clickhouse-dsn", "http://me:canary@[bad"},
		"connect to the NATS server of nats": {"--nats-url", "nats://me:canary@[bad"},
	} {
		command := []string{"up"}
		for flag, value := range map[string]string{"--data": t.TempDir(), "--listen": free, "--nats-listen": free, "--clickhouse-listen": free, args[0]: args[1]} {
			command = append(command, flag, value)
		}
		_, stderr, err := w.try("", command...)
		if err == nil || !strings.Contains(stderr, want) || strings.Contains(stderr, "canary") {
			t.Errorf("%q: got %s; want %s", args, stderr, want)
		}
	}
}

func TestDeletingAdminKeyReplacesTheRootKey(t *testing.T) {
	t.Parallel()
	w := start(t, "", noEngine)
	old := w.RootKey
	if err := os.Remove(filepath.Join(w.Data, "admin.key")); err != nil {
		t.Fatal(err)
	}
	w.restart()
	equal(t, "the old key", w.status(old, "GET /v1/keys", ""), 401)
	equal(t, "the new key", w.status(w.RootKey, "GET /v1/keys", ""), 200)
}
