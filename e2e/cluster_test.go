package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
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
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/testbed"
)

// fleet is docker-compose.yml, running.
type fleet struct {
	t *testing.T
	*harness.Cluster
}

func startFleet(t *testing.T, program string, env ...string) *fleet {
	f := &fleet{t, &harness.Cluster{Binary: program, Project: "..", Dir: t.TempDir(), Env: env}}
	t.Cleanup(func() {
		_ = f.Close()
		for _, node := range f.Nodes {
			if output := node.Output(); t.Failed() && node.Service != "nats" {
				t.Logf("%s printed:\n%s", node.Name, output[max(len(output)-6000, 0):])
			}
		}
	})
	testbed.Check(t, f.Start())
	return f
}

// complaints lists what no process should have done.
func (f *fleet) complaints() (found []string) {
	for _, node := range f.Nodes {
		if node.Failed() {
			found = append(found, node.Name+" has ended by itself")
		}
		for line := range strings.Lines(node.Output()) {
			if node.Service != "nats" && (!strings.HasPrefix(line, `{"time"`) || strings.Contains(line, "a snapshot is thrown away")) {
				found = append(found, node.Name+" printed "+line)
				break
			}
		}
	}
	return found
}

func (f *fleet) as(secret string) *client.Client { return f.Client(f.Of("gateway")[0], secret) }
func (f *fleet) root() *client.Client            { return f.as(f.RootKey) }

func (f *fleet) get(address string) (status int, body string) {
	ctx, cancel := context.WithTimeout(f.t.Context(), 5*time.Second)
	defer cancel()
	response, err := f.HTTP.Do(must(http.NewRequestWithContext(ctx, http.MethodGet, address, nil)))
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

// active waits until exactly one instance of a service says that it is.
func (f *fleet) active(service string) *harness.Node {
	var found []*harness.Node
	testbed.Eventually(f.t, "one "+service+" is active", func() bool {
		found = slices.DeleteFunc(f.Of(service), func(node *harness.Node) bool {
			_, metrics := f.get(node.Address("monitor") + "/metrics")
			return !strings.Contains(metrics, `remit_active{service="`+service+`"} 1`)
		})
		return len(found) == 1
	})
	return found[0]
}

func (f *fleet) try(env []string, args ...string) (string, error) {
	command := exec.CommandContext(f.t.Context(), binary, args...)
	command.Env = harness.Environment(append([]string{
		"REMIT_URL=" + f.Of("gateway")[0].Address("http"), "REMIT_KEY=" + f.RootKey, "REMIT_TLS_CA=" + f.Secret("operator", "ca.crt"),
	}, env...)...)
	output, err := command.CombinedOutput()
	return string(output), err
}

func (f *fleet) cli(args ...string) string {
	f.t.Helper()
	output, err := f.try(nil, args...)
	if err != nil {
		f.t.Fatalf("remit %q: %v: %s", args, err, output)
	}
	return output
}

// The tests of a cluster do not run beside others, which would starve its many processes of the two cores that CI has.
func TestTheComposeFileRunsAsProcesses(t *testing.T) {
	collector := newCollector(t)
	f := startFleet(t, serverBinary, collector.settings()...)
	ctx := t.Context()
	must(f.root().ApplyPolicy(ctx, []byte(fleetPolicy+"#"+strings.Repeat("x", 3<<20)), client.ApplyOptions{}))
	agent := must(f.root().CreateKey(ctx, api.KeyRequest{Grant: api.Grant{Tenant: "acme", Role: "bot"}}))

	t.Run("a call goes through every part", func(t *testing.T) {
		second := f.Client(f.Of("gateway")[1], agent.Secret)
		asked := api.Intent{IntentID: "1", RunID: "run", Tool: "logged", Arguments: []byte(`{"q":"canary"}`)}
		equal(t, "the other gateway's permit", must(second.Ask(ctx, asked)).Permit, must(f.as(agent.Secret).Ask(ctx, asked)).Permit)
		must(second.Complete(ctx, "1", api.Completion{Outcome: api.OutcomeError, Error: "it broke"}))
		trail := must(f.root().Run(ctx, "run", client.Page{}))
		contains(t, f.cli("payloads", "show", trail.Calls[0].CallID), "canary")
		contains(t, f.cli("query", "SELECT tool FROM tool_calls"), "logged")
		equal(t, "erased", must(f.root().Erase(ctx, api.Erasure{Tenant: "acme"})).Erased, 2)
		f.cli("signing-key", "rotate")
		contains(t, f.cli("log", "verify"), "intact")

		conn := must(nats.Connect(f.Of("gateway")[0].Address("nats"), nats.Token(agent.Secret), nats.RootCAs(f.Secret("operator", "ca.crt"))))
		defer conn.Close()
		answers := must(conn.SubscribeSync(api.DecisionsSubject(agent.KeyID)))
		testbed.Check(t, conn.Publish(api.IntentsSubject(agent.KeyID), []byte(`{"specversion":"1.0","id":"1","source":"s","type":"remit.intent.v1",`+
			`"traceparent":"`+traceparent+`","data":{"intent_id":"2","run_id":"run","tool":"free"}}`)))
		contains(t, string(must(answers.NextMsg(time.Minute)).Data), `"allow"`)
		must(conn.TLSConnectionState())
		collector.awaitChain(t, "remit-gateway NATS remit.intents", "remit-authorization authorization.decide")
	})

	t.Run("the operator can back it up", func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "backup.zip")
		output, err := f.try(f.Setup.Settings(), "backup", file)
		contains(t, fmt.Sprint(output, err), "Backed up", "<nil>")
		contains(t, f.cli("restore", file, "--data", t.TempDir()), "Restored and verified")
	})

	t.Run("the console is a client of a gateway", func(t *testing.T) {
		browser := *f.HTTP
		browser.Jar = must(cookiejar.New(nil))
		response, err := browser.PostForm(f.Of("console")[0].Address("http")+"/console/sign-in?next=/console/tools", url.Values{"key": {f.RootKey}})
		testbed.Check(t, err)
		defer response.Body.Close()
		contains(t, string(must(io.ReadAll(response.Body))), "logged", "guarded")
	})

	t.Run("health checks pass, and only over TLS", func(t *testing.T) {
		for _, node := range f.Nodes {
			if monitor := node.Address("monitor"); node.Service != "nats" {
				output, err := f.try(append(node.Settings(), "REMIT_MONITOR_LISTEN="+strings.TrimPrefix(monitor, "https://")), node.Healthcheck.Test[2:]...)
				equal(t, node.Name, fmt.Sprint(output, err), "<nil>")
				status, _ := f.get(strings.Replace(monitor, "https", "http", 1) + "/readyz")
				equal(t, node.Name+" without TLS", status, 400)
			}
		}
		_, err := nats.Connect(f.NATSURL(), nats.RootCAs(f.Secret("operator", "ca.crt")))
		equal(t, "NATS admits a client without a certificate", err == nil, false)
	})

	t.Run("each service has only its own secrets", func(t *testing.T) {
		holders := map[string][]string{}
		for _, node := range f.Nodes {
			for _, volume := range node.Volumes {
				for _, path := range must(filepath.Glob(volume.Source + "/*.key")) {
					if name := filepath.Base(path); !slices.Contains(holders[name], node.Service) {
						holders[name] = append(holders[name], node.Service)
					}
				}
			}
			equal(t, node.Name+" has ClickHouse's password", node.Environment["REMIT_CLICKHOUSE_DSN"] != "", node.Service == "audit")
		}
		for name, want := range map[string]string{
			"admin.key": "registry", "checkpoints.key": "audit", "signing.key": "authorization spend-issuer", "console.key": "console gateway",
			"digests.key": "approval authorization budget-ledger spend-issuer", "route-tls.key": "nats",
		} {
			equal(t, name, strings.Join(holders[name], " "), want)
		}
		equal(t, "the mode of the folder", must(os.Stat(f.Secret("", ""))).Mode().Perm(), 0o700)
		audit := f.Of("audit")[0]
		output, _ := f.try(append(audit.Settings(), "REMIT_KEYS="+f.Secret("registry", "")), audit.Command...)
		contains(t, output, "checkpoints.key", "remit cluster setup")
	})

	t.Run("the key files are replaced", func(t *testing.T) {
		firstKey, services := must(f.root().LogKey(t.Context())).VerifierKey, slices.DeleteFunc(slices.Clone(f.Nodes), func(node *harness.Node) bool {
			return node.Service == "nats" || node.Service == "gateway" || node.Service == "console"
		})
		for _, node := range services {
			succeeds(t, node.Stop())
		}
		output, _ := f.try(f.Setup.Settings(), append([]string{"key-file", "replace"}, keyring.Files()...)...)
		contains(t, output, "Replaced signing.key")
		output, _ = f.try(f.Of("audit")[0].Settings(), "serve", "audit")
		contains(t, output, ".key is damaged or out of date")
		f.cli("cluster", "init", f.Secret("", ""))
		succeeds(t, harness.StartAll(services...))
		testbed.Eventually(t, "the log is handed over", func() bool {
			output, _ := f.try(nil, "log", "verify", "--key", firstKey)
			return strings.Contains(output, "has handed the log over")
		})
	})

	equal(t, "complaints", fmt.Sprint(f.complaints()), "[]")
	for _, node := range f.Nodes {
		equal(t, node.Name+" was refused something", strings.Contains(node.Output(), "Violation"), false)
	}

	t.Run("each NATS user is confined", func(t *testing.T) {
		for _, user := range append(events.Services(), "gateway") {
			refusals := make(chan error, 100)
			conn := must(f.Connect(string(user), nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { refusals <- err })))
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
				forbidden = append(forbidden, must(conn.SubscribeSync(subject)).Subject)
			}
			testbed.Eventually(t, "all that "+string(user)+" tries is refused", func() bool { return len(refusals) == len(forbidden) })
			equal(t, "the refusal", errors.Is(<-refusals, nats.ErrPermissionViolation), true)
			conn.Close()
		}
		conn := must(f.Connect("operator"))
		defer conn.Close()
		equal(t, "replicas", must(must(jetstream.New(conn)).Stream(ctx, journal.Stream)).CachedInfo().Config.Replicas, 3)
	})

	t.Run("a standby takes over from one that stops, and status says who is active", func(t *testing.T) {
		roles := func() (text string) {
			for _, instance := range must(f.root().Status(ctx)).Instances {
				if instance.Service == "budget-ledger" {
					text += string(instance.Role)[:3]
				}
			}
			return text
		}
		testbed.Eventually(t, "one stands by", func() bool { return roles() == "actsta" || roles() == "staact" })
		contains(t, f.cli("status"), "ClickHouse", "standby", "No delivery has failed")
		first := f.active("budget-ledger")
		testbed.Check(t, first.Stop())
		equal(t, "the very next decision", must(f.as(agent.Secret).Ask(ctx, intent(3, "run", "free"))).Decision, api.Allow)
		equal(t, "the roles", roles(), "act")

		testbed.Check(t, f.active("budget-ledger").Stop())
		testbed.Eventually(t, "the gateway is not ready", func() bool {
			status, body := f.get(f.Of("gateway")[0].Address("http") + "/readyz")
			return status == 503 && strings.Contains(body, "budget-ledger has no active instance")
		})
		output, err := f.try(nil, "status")
		contains(t, fmt.Sprint(output, err), "budget-ledger has no active instance", "exit status 1")
		testbed.Check(t, harness.StartAll(first))
		equal(t, "a decision once it is back", must(f.as(agent.Secret).Ask(ctx, intent(4, "run", "free"))).Decision, api.Allow)
	})
}
