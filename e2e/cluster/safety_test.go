package cluster_test

import (
	"crypto/tls"
	"crypto/x509"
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
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/app/config"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/natsd"
)

func startExternalNATS(t *testing.T, sync string, shown bool) string {
	exports, imports := "", ""
	if shown {
		exports = fmt.Sprintf(`exports: [{service: %q, response_type: stream}]`, journal.SettingsSubject)
		imports = fmt.Sprintf(`, imports: [{service: {account: SYS, subject: %q}}]`, journal.SettingsSubject)
	}
	dir := t.TempDir()
	testbed.Check(t, os.WriteFile(filepath.Join(dir, "nats.conf"), fmt.Appendf(nil, `
		listen: "127.0.0.1:-1", server_name: lone, jetstream {store_dir: %q, sync_interval: %q}, system_account: SYS, no_auth_user: remit
		accounts {SYS {%s}, REMIT {jetstream: enabled, users: [{user: remit}] %s}}`, dir, sync, exports, imports), 0o600))
	outside := testbed.Must(natsd.Start(testbed.Must(server.ProcessConfigFile(filepath.Join(dir, "nats.conf")))))
	t.Cleanup(func() { natsd.Stop(outside) })
	return outside.ClientURL()
}

func TestAServerOrAStreamThatCouldLoseDecisionsIsRefusedUnlessItIsAccepted(t *testing.T) {
	t.Parallel()
	unsynced := testkit.NewServer(t, testkit.NoEngine, "REMIT_NATS_URL="+startExternalNATS(t, "2m", true))
	testkit.Contains(t, fmt.Sprint(unsynced.Start()), "the NATS server lone lacks sync_interval: always", "nats_accept_unsafe")
	unsynced.Env = append(unsynced.Env, testkit.AcceptUnsafeNATS)
	unsynced.Restart()
	testkit.Contains(t, unsynced.Output(), "decisions may not be as durable")

	address := startExternalNATS(t, "always", false)
	s := testkit.NewServer(t, testkit.NoEngine, "REMIT_NATS_URL="+address)
	alone := func(args ...string) string {
		_, stderr, err := s.TryCLI("", append(args, "--data", s.Data, "--nats-url", address)...)
		return fmt.Sprint(stderr, err)
	}
	testkit.Contains(t, alone("serve", "budget-ledger"), "remit cluster setup")
	testkit.Contains(t, fmt.Sprint(s.Start()), "does not show whether", "nats_accept_unsafe")
	testkit.Contains(t, alone("cluster", "setup", "--nats-accept-unsafe=true"), "the streams are set up")
	testkit.Contains(t, alone("serve", "budget-ledger"), "does not show whether", "nats_accept_unsafe")
	testkit.Contains(t, alone("serve", "budget-ledger", "--nats-replicas", "3"), "has 1 of the 3 replicas")
	testkit.Contains(t, alone("serve", "ledger"), "name one service", "budget-ledger")

	conn := testbed.Must(nats.Connect(address))
	defer conn.Close()
	js := testbed.Must(jetstream.New(conn))
	stream := testbed.Must(js.Stream(t.Context(), journal.Stream)).CachedInfo().Config
	stream.MaxAge = 24 * time.Hour
	testbed.Must(js.UpdateStream(t.Context(), stream))
	testkit.Contains(t, fmt.Sprint(s.Start()), "could lose commits: it lets messages expire")
}

func TestOneProcessSpeaksTLSOnEveryPort(t *testing.T) {
	t.Parallel()
	secrets := t.TempDir()
	s := testkit.NewServer(t)
	s.CLI("cluster", "init", secrets, "--host", "gateway=remit.example.com")
	file := func(name string) string { return filepath.Join(secrets, "gateway", name) }
	key := testbed.Must(os.ReadFile(file("console.key")))
	certificate := testbed.Must(os.ReadFile(file("tls.crt")))
	trusted := testbed.Must(config.Authorities(file("ca.crt")))
	s.CLI("cluster", "init", secrets)
	testkit.Equal(t, "a second run keeps the keys", string(testbed.Must(os.ReadFile(file("console.key")))), string(key))
	testkit.Equal(t, "and the certificate", string(testbed.Must(os.ReadFile(file("tls.crt")))) == string(certificate), false)
	_, stderr, _ := s.TryCLI("", "cluster", "init", secrets, "--host", "gateway=remit.example.com:443")
	testkit.Contains(t, stderr, "no port")

	secure := &harness.Remit{
		Binary: testkit.ServerBinary, Data: t.TempDir(),
		Env: []string{"REMIT_TLS_CERT=" + file("tls.crt"), "REMIT_TLS_KEY=" + file("tls.key")},
	}
	testbed.Check(t, secure.Start())
	defer secure.Kill()
	browser := &http.Client{
		Jar:       testbed.Must(cookiejar.New(nil)),
		Transport: &http.Transport{TLSClientConfig: testbed.Must(new(config.Settings).LoadTLS()).Client()},
	}
	browser.Transport.(*http.Transport).TLSClientConfig.RootCAs = trusted
	response, err := browser.PostForm(secure.URL+"/console/sign-in?next=/console/tools", url.Values{"key": {secure.RootKey}})
	testbed.Check(t, err, response.Body.Close())
	testkit.Equal(t, "the console", fmt.Sprint(response.StatusCode, " ", response.Request.URL), "200 "+secure.URL+"/console/tools")
	response, err = browser.Get(secure.ClickHouseURL + "/")
	testbed.Check(t, err, response.Body.Close())
	testkit.Equal(t, "ClickHouse", fmt.Sprint(response.StatusCode, response.TLS != nil), "401 true")
	testkit.Contains(t, secure.NATSURL, "tls://")

	s.CLI("cluster", "init", secrets) // renews the certificate
	renewed := testbed.Must(tls.LoadX509KeyPair(file("tls.crt"), file("tls.key"))).Leaf
	testbed.Eventually(t, "the renewed certificate is served", func() bool {
		browser.CloseIdleConnections()
		response, err := browser.Get(secure.URL + "/console/tools")
		testbed.Check(t, err, response.Body.Close())
		return response.StatusCode == http.StatusOK && response.TLS.PeerCertificates[0].Equal(renewed)
	})
	var servedToAgents *x509.Certificate
	agent, err := nats.Connect(secure.NATSURL, nats.Secure(&tls.Config{RootCAs: trusted, VerifyConnection: func(state tls.ConnectionState) error {
		servedToAgents = state.PeerCertificates[0]
		return nil
	}}))
	testkit.Equal(t, "an agent without a key is admitted", err == nil || agent != nil, false)
	testkit.Equal(t, "agents get the renewed certificate", renewed.Equal(servedToAgents), true)
}
