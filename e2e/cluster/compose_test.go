package cluster_test

import (
	"errors"
	"fmt"
	"io"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/harness"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/testbed"
)

// The cluster tests are not parallel, because other tests would starve their many processes of CI's two cores.
func TestTheComposeFileRunsAsProcesses(t *testing.T) {
	collector := testkit.NewTraceCollector(t)
	c := startCluster(t, testkit.ServerBinary, collector.Settings()...)
	ctx := t.Context()
	testbed.Must(c.root().ApplyPolicy(ctx, []byte(clusterPolicy+"#"+strings.Repeat("x", 3<<20)), client.ApplyOptions{}))
	agent := testbed.Must(c.root().CreateKey(ctx, api.KeyRequest{Grant: api.Grant{Tenant: "acme", Role: "bot"}}))

	t.Run("a call goes through every part", func(t *testing.T) {
		second := c.Client(c.Of("gateway")[1], agent.Secret)
		asked := api.Intent{IntentID: "1", RunID: "run", Tool: "logged", Arguments: []byte(`{"q":"canary"}`)}
		testkit.Equal(t, "the other gateway's permit", testbed.Must(second.Ask(ctx, asked)).Permit,
			testbed.Must(c.as(agent.Secret).Ask(ctx, asked)).Permit)
		testbed.Must(second.Complete(ctx, "1", api.Completion{Outcome: api.OutcomeError, Error: "it broke"}))
		trail := testbed.Must(c.root().Run(ctx, "run", client.Page{}))
		testkit.Contains(t, c.cli("payloads", "show", trail.Calls[0].CallID), "canary")
		testkit.Contains(t, c.cli("query", "SELECT tool FROM tool_calls"), "logged")
		testkit.Equal(t, "erased", testbed.Must(c.root().Erase(ctx, api.Erasure{Tenant: "acme"})).Erased, 2)
		c.cli("signing-key", "rotate")
		testkit.Contains(t, c.cli("log", "verify"), "intact")

		conn := testbed.Must(nats.Connect(c.Of("gateway")[0].Address("nats"),
			nats.Token(agent.Secret), nats.RootCAs(c.Secret("operator", "ca.crt"))))
		defer conn.Close()
		answers := testbed.Must(conn.SubscribeSync(api.DecisionsSubject(agent.KeyID)))
		testbed.Check(t,
			conn.Publish(api.IntentsSubject(agent.KeyID), []byte(`{"specversion":"1.0","id":"1","source":"s","type":"remit.intent.v1",`+
				`"traceparent":"`+testkit.Traceparent+`","data":{"intent_id":"2","run_id":"run","tool":"free"}}`)))
		testkit.Contains(t, string(testbed.Must(answers.NextMsg(time.Minute)).Data), `"allow"`)
		testbed.Must(conn.TLSConnectionState())
		collector.AwaitChain(t, "remit-gateway NATS remit.intents", "remit-authorization authorization.decide")
	})

	t.Run("the operator can back it up", func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "backup.zip")
		output, err := c.try(c.Setup.Settings(), "backup", file)
		testkit.Contains(t, fmt.Sprint(output, err), "Backed up", "<nil>")
		testkit.Contains(t, c.cli("restore", file, "--data", t.TempDir()), "Restored and verified")
	})

	t.Run("the console is a client of a gateway", func(t *testing.T) {
		browser := *c.HTTP
		browser.Jar = testbed.Must(cookiejar.New(nil))
		response, err := browser.PostForm(c.Of("console")[0].Address("http")+"/console/sign-in?next=/console/tools",
			url.Values{"key": {c.RootKey}})
		testbed.Check(t, err)
		defer response.Body.Close()
		testkit.Contains(t, string(testbed.Must(io.ReadAll(response.Body))), "logged", "guarded")
	})

	t.Run("gateways share the sessions of consoles", c.testConsoleSessions)

	t.Run("health checks pass, and only over TLS", func(t *testing.T) {
		for _, node := range c.Nodes {
			if monitor := node.Address("monitor"); node.Service != "nats" {
				output, err := c.try(append(node.Settings(), "REMIT_MONITOR_LISTEN="+strings.TrimPrefix(monitor, "https://")),
					node.Healthcheck.Test[2:]...)
				testkit.Equal(t, node.Name, fmt.Sprint(output, err), "<nil>")
				status, _ := c.get(strings.Replace(monitor, "https", "http", 1) + "/readyz")
				testkit.Equal(t, node.Name+" without TLS", status, 400)
			}
		}
		_, err := nats.Connect(c.NATSURL(), nats.RootCAs(c.Secret("operator", "ca.crt")))
		testkit.Equal(t, "NATS admits a client without a certificate", err == nil, false)
	})

	t.Run("each service has only its own secrets", func(t *testing.T) {
		holders := map[string][]string{}
		for _, node := range c.Nodes {
			for _, volume := range node.Volumes {
				for _, path := range testbed.Must(filepath.Glob(volume.Source + "/*.key")) {
					if name := filepath.Base(path); !slices.Contains(holders[name], node.Service) {
						holders[name] = append(holders[name], node.Service)
					}
				}
			}
			testkit.Equal(t, node.Name+" has ClickHouse's password",
				node.Environment["REMIT_CLICKHOUSE_DSN"] != "", node.Service == "audit")
		}
		for name, want := range map[string]string{
			"admin.key": "registry", "checkpoints.key": "audit",
			"signing.key": "authorization spend-issuer", "console.key": "console gateway",
			"digests.key": "approval authorization budget-ledger spend-issuer", "route-tls.key": "nats",
		} {
			testkit.Equal(t, name, strings.Join(holders[name], " "), want)
		}
		testkit.Equal(t, "the mode of the folder", testbed.Must(os.Stat(c.Secret("", ""))).Mode().Perm(), 0o700)
		audit := c.Of("audit")[0]
		output, _ := c.try(append(audit.Settings(), "REMIT_KEYS="+c.Secret("registry", "")), audit.Command...)
		testkit.Contains(t, output, "checkpoints.key", "remit cluster setup")
	})

	testkit.Equal(t, "complaints", fmt.Sprint(c.anomalies()), "[]")

	t.Run("the key files are replaced", func(t *testing.T) {
		firstKey := testbed.Must(c.root().LogKey(t.Context())).VerifierKey
		services := slices.DeleteFunc(slices.Clone(c.Nodes), func(node *harness.Node) bool {
			return node.Service == "nats" || node.Service == "gateway" || node.Service == "console"
		})
		for _, node := range services {
			testbed.Check(t, node.Stop())
		}
		output, _ := c.try(c.Setup.Settings(), append([]string{"key-file", "replace"}, keyring.Files()...)...)
		testkit.Contains(t, output, "Replaced signing.key")
		output, _ = c.try(c.Of("audit")[0].Settings(), "serve", "audit")
		testkit.Contains(t, output, ".key is damaged or out of date")
		c.cli("cluster", "init", c.Secret("", ""))
		testbed.Check(t, harness.StartAll(services...))
		testbed.Eventually(t, "the log is handed over", func() bool {
			output, _ := c.try(nil, "log", "verify", "--key", firstKey)
			return strings.Contains(output, "has handed the log over")
		})
	})

	// The ledger's counts by argument are kept by digest, so under a new digests.key it must fold the log again.
	complaints := slices.DeleteFunc(c.anomalies(), func(complaint string) bool {
		return strings.HasPrefix(complaint, "budget-ledger printed") && strings.Contains(complaint, "under other settings")
	})
	testkit.Equal(t, "complaints after the keys were replaced", fmt.Sprint(complaints), "[]")
	for _, node := range c.Nodes {
		testkit.Equal(t, node.Name+" was refused something", strings.Contains(node.Output(), "Violation"), false)
	}

	t.Run("each NATS user is confined", func(t *testing.T) {
		for _, user := range append(events.Services(), "gateway") {
			refusals := make(chan error, 100)
			conn := testbed.Must(c.Connect(string(user),
				nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { refusals <- err })))
			forbidden := []string{"$JS.API.STREAM.MSG.DELETE.REMIT_LOG", "_INBOX_operator.x"}
			for _, change := range []string{"CREATE", "UPDATE", "DELETE", "PURGE", "RESTORE"} {
				forbidden = append(forbidden, "$JS.API.STREAM."+change+".REMIT_LOG", "$JS.API.STREAM."+change+".REMIT_PAYLOADS")
			}
			for _, other := range slices.DeleteFunc(events.Services(), func(other events.Service) bool { return other == user }) {
				forbidden = append(forbidden, other.Subject(), "remit.roster."+string(other))
			}
			if user != "gateway" {
				forbidden = append(forbidden, "remit.commands.registry.create_key.x")
			}
			for _, subject := range forbidden {
				testbed.Check(t, conn.Publish(subject, []byte("{}")))
			}
			for _, subject := range []string{"remit.commands.>", "_INBOX_operator.>", ">"} {
				forbidden = append(forbidden, testbed.Must(conn.SubscribeSync(subject)).Subject)
			}
			testbed.Eventually(t, "all that "+string(user)+" tries is refused", func() bool { return len(refusals) == len(forbidden) })
			testkit.Equal(t, "the refusal", errors.Is(<-refusals, nats.ErrPermissionViolation), true)
			conn.Close()
		}
		conn := testbed.Must(c.Connect("operator"))
		defer conn.Close()
		testkit.Equal(t, "replicas",
			testbed.Must(testbed.Must(jetstream.New(conn)).Stream(ctx, journal.Stream)).CachedInfo().Config.Replicas, 3)
	})

	t.Run("a standby takes over from one that stops, and status says who is active", func(t *testing.T) {
		roles := func() (text string) {
			for _, instance := range testbed.Must(c.root().Status(ctx)).Instances {
				if instance.Service == "budget-ledger" {
					text += string(instance.Role)[:3]
				}
			}
			return text
		}
		testbed.Eventually(t, "one stands by", func() bool { return roles() == "actsta" || roles() == "staact" })
		testkit.Contains(t, c.cli("status"), "ClickHouse", "standby", "No delivery has failed")
		first := c.active("budget-ledger")
		testbed.Check(t, first.Stop())
		testkit.Equal(t, "the very next decision",
			testbed.Must(c.as(agent.Secret).Ask(ctx, testkit.Intent(3, "run", "free"))).Decision, api.Allow)
		testkit.Equal(t, "the roles", roles(), "act")

		testbed.Check(t, c.active("budget-ledger").Stop())
		testbed.Eventually(t, "the gateway is not ready", func() bool {
			status, body := c.get(c.Of("gateway")[0].Address("http") + "/readyz")
			return status == 503 && strings.Contains(body, "budget-ledger has no active instance")
		})
		output, err := c.try(nil, "status")
		testkit.Contains(t, fmt.Sprint(output, err), "budget-ledger has no active instance", "exit status 1")
		testbed.Check(t, harness.StartAll(first))
		testkit.Equal(t, "a decision once it is back",
			testbed.Must(c.as(agent.Secret).Ask(ctx, testkit.Intent(4, "run", "free"))).Decision, api.Allow)
	})
}
