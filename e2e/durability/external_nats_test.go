package durability_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/natsd"
)

func TestAnExternalNATSServer(t *testing.T) {
	t.Parallel()
	options := &server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), SyncAlways: true}
	outside := testbed.Must(natsd.Start(options.Clone()))
	t.Cleanup(func() { natsd.Stop(outside) })
	address, _ := outside.Addr().(*net.TCPAddr)
	env := []string{testkit.NoEngine, testkit.AcceptUnsafeNATS, "REMIT_NATS_URL=" + outside.ClientURL()}
	first := testkit.Start(t, `{name: cap, per: [run], max_calls: 10}`, env...)
	key := first.NewBot()

	// Both are above the server's max_payload.
	first.Apply(testkit.BasePolicy + "limits: [{name: cap, per: [run], max_calls: 10}]\n#" + strings.Repeat("x", 3<<20))
	large := api.Intent{
		IntentID: "large", RunID: "other", Tool: "search", Arguments: []byte(`{"a":"` + strings.Repeat("x", 1<<20-100) + `"}`),
	}
	permit := testbed.Must(first.As(key).Ask(t.Context(), large)).Permit

	natsd.Stop(outside)
	testkit.Equal(t, "a decision without the log", first.Status(key.Secret, "POST /v1/intents", testkit.IntentJSON(`"user":"u"`)), 503)
	testkit.Equal(t, "readyz without the log", first.Status("", "GET /readyz", ""), 503)
	options.Port = address.Port
	outside = testbed.Must(natsd.Start(options))
	testbed.Eventually(t, "decisions are made again", func() bool {
		return first.Status(key.Secret, "POST /v1/intents", testkit.IntentJSON(`"user":"u"`)) == 200
	})
	testkit.Equal(t, "the permit after a restart of NATS", testbed.Must(first.As(key).Ask(t.Context(), large)).Permit, permit)

	second := testkit.NewServer(t, env...)
	testkit.Contains(t, fmt.Sprint(second.Start()), "digests.key is missing")
	second.Data = filepath.Join(t.TempDir(), "copy")
	if err := os.CopyFS(second.Data, os.DirFS(first.Data)); err != nil {
		t.Fatal(err)
	}
	second.Restart()
	testkit.Equal(t, "allows over two instances", testkit.CountPermits(t, 50, func(i int) *api.Decision {
		for {
			instance := []*testkit.Server{first, second}[i%2]
			decision, err := instance.As(key).Ask(t.Context(), testkit.Intent(i, "run", "search"))
			if err == nil {
				return decision
			}
			if t.Context().Err() != nil {
				panic(err)
			}
		}
	}), 10)
	testkit.Contains(t, second.CLI("log", "verify"), "intact")
}
