package e2e

import (
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/e2e/harness"
	"github.com/remit-gateway/remit/internal/app/config"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/natsd"
)

func outsideServer(t *testing.T, sync string, shown bool) string {
	exports, imports := "", ""
	if shown {
		exports = fmt.Sprintf(`exports: [{service: %q, response_type: stream}]`, journal.SettingsSubject)
		imports = fmt.Sprintf(`, imports: [{service: {account: SYS, subject: %q}}]`, journal.SettingsSubject)
	}
	dir := t.TempDir()
	testbed.Check(t, os.WriteFile(filepath.Join(dir, "nats.conf"), fmt.Appendf(nil, `
		listen: "127.0.0.1:-1", server_name: lone, jetstream {store_dir: %q, sync_interval: %q}, system_account: SYS, no_auth_user: remit
		accounts {SYS {%s}, REMIT {jetstream: enabled, users: [{user: remit}] %s}}`, dir, sync, exports, imports), 0o600))
	outside := must(natsd.Start(must(server.ProcessConfigFile(filepath.Join(dir, "nats.conf")))))
	t.Cleanup(func() { natsd.Stop(outside) })
	return outside.ClientURL()
}

// acceptUnsafe is also for a test whose outside server has no system account through which to show that it syncs.
const acceptUnsafe = "REMIT_NATS_ACCEPT_UNSAFE=true"

func TestAServerOrAStreamThatCouldLoseDecisionsIsRefusedUnlessItIsAccepted(t *testing.T) {
	t.Parallel()
	lazy := stopped(t, noEngine, "REMIT_NATS_URL="+outsideServer(t, "2m", true))
	contains(t, fmt.Sprint(lazy.Start()), "the NATS server lone lacks sync_interval: always", "nats_accept_unsafe")
	lazy.Env = append(lazy.Env, acceptUnsafe)
	lazy.restart()
	contains(t, lazy.Output(), "decisions may not be as durable")

	address := outsideServer(t, "always", false)
	w := stopped(t, noEngine, "REMIT_NATS_URL="+address)
	alone := func(args ...string) string {
		_, stderr, err := w.try("", append(args, "--data", w.Data, "--nats-url", address)...)
		return fmt.Sprint(stderr, err)
	}
	contains(t, alone("serve", "budget-ledger"), "remit cluster setup")
	contains(t, fmt.Sprint(w.Start()), "does not show whether", "nats_accept_unsafe")
	contains(t, alone("cluster", "setup", "--nats-accept-unsafe=true"), "the streams are set up")
	contains(t, alone("serve", "budget-ledger"), "does not show whether", "nats_accept_unsafe")
	contains(t, alone("serve", "budget-ledger", "--nats-replicas", "3"), "has 1 of the 3 replicas")
	contains(t, alone("serve", "ledger"), "name one service", "budget-ledger")

	conn := must(nats.Connect(address))
	defer conn.Close()
	js := must(jetstream.New(conn))
	stream := must(js.Stream(t.Context(), journal.Stream)).CachedInfo().Config
	stream.MaxAge = 24 * time.Hour
	must(js.UpdateStream(t.Context(), stream))
	contains(t, fmt.Sprint(w.Start()), "could lose commits: it lets messages expire")
}

func TestOneProcessSpeaksTLSOnEveryPort(t *testing.T) {
	t.Parallel()
	secrets := t.TempDir()
	w := stopped(t)
	w.cli("cluster", "init", secrets, "--host", "gateway=remit.example.com")
	file := func(name string) string { return filepath.Join(secrets, "gateway", name) }
	key, certificate := must(os.ReadFile(file("console.key"))), must(os.ReadFile(file("tls.crt")))
	trusted := must(config.Authorities(file("ca.crt")))
	w.cli("cluster", "init", secrets)
	equal(t, "a second run keeps the keys", string(must(os.ReadFile(file("console.key")))), string(key))
	equal(t, "and the certificate", string(must(os.ReadFile(file("tls.crt")))) == string(certificate), false)
	_, stderr, _ := w.try("", "cluster", "init", secrets, "--host", "gateway=remit.example.com:443")
	contains(t, stderr, "no port")

	secure := &harness.Remit{Binary: serverBinary, Data: t.TempDir(), Env: []string{"REMIT_TLS_CERT=" + file("tls.crt"), "REMIT_TLS_KEY=" + file("tls.key")}}
	testbed.Check(t, secure.Start())
	defer secure.Kill()
	browser := &http.Client{Jar: must(cookiejar.New(nil)), Transport: &http.Transport{TLSClientConfig: must(new(config.Settings).LoadTLS()).Client}}
	browser.Transport.(*http.Transport).TLSClientConfig.RootCAs = trusted
	response, err := browser.PostForm(secure.URL+"/console/sign-in?next=/console/tools", url.Values{"key": {secure.RootKey}})
	testbed.Check(t, err, response.Body.Close())
	equal(t, "the console", fmt.Sprint(response.StatusCode, " ", response.Request.URL), "200 "+secure.URL+"/console/tools")
	response, err = browser.Get(secure.ClickHouseURL + "/")
	testbed.Check(t, err, response.Body.Close())
	equal(t, "ClickHouse", fmt.Sprint(response.StatusCode, response.TLS != nil), "401 true")
	contains(t, secure.NATSURL, "tls://")
}
