package cluster_test

import (
	"context"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/harness"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// testCluster is docker-compose.yml running as local processes, for one test.
type testCluster struct {
	t *testing.T
	*harness.Cluster
}

func startCluster(t *testing.T, program string, env ...string) *testCluster {
	testbed.OnlyWithAll(t, "needs docker-compose and runs a whole cluster")
	c := &testCluster{t, &harness.Cluster{Binary: program, Project: testbed.Path(""), Dir: t.TempDir(), Env: env}}
	t.Cleanup(func() {
		_ = c.Close()
		for _, node := range c.Nodes {
			if output := node.Output(); t.Failed() && node.Service != "nats" {
				t.Logf("%s printed:\n%s", node.Name, output[max(len(output)-6000, 0):])
			}
		}
	})
	testbed.Check(t, c.Start())
	return c
}

// anomalies lists each process that has exited by itself, printed something other than JSON logs, or discarded a
// snapshot.
func (c *testCluster) anomalies() (found []string) {
	for _, node := range c.Nodes {
		if node.Failed() {
			found = append(found, node.Name+" has ended by itself")
		}
		for line := range strings.Lines(node.Output()) {
			if node.Service != "nats" && (!strings.HasPrefix(line, `{"time"`) || strings.Contains(line, "a snapshot is thrown away")) {
				found = append(found, node.Name+" printed "+line)
			}
		}
	}
	return found
}

func (c *testCluster) as(secret string) *client.Client { return c.Client(c.Of("gateway")[0], secret) }

func (c *testCluster) root() *client.Client { return c.as(c.RootKey) }

func (c *testCluster) get(address string) (status int, body string) {
	ctx, cancel := context.WithTimeout(c.t.Context(), 5*time.Second)
	defer cancel()
	response, err := c.HTTP.Do(testbed.Must(http.NewRequestWithContext(ctx, http.MethodGet, address, nil)))
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

// active waits until exactly one instance of a service reports that it is active, and returns that instance.
func (c *testCluster) active(service string) *harness.Node {
	var found []*harness.Node
	testbed.Eventually(c.t, "one "+service+" is active", func() bool {
		found = slices.DeleteFunc(c.Of(service), func(node *harness.Node) bool {
			_, metrics := c.get(node.Address("monitor") + "/metrics")
			return !strings.Contains(metrics, `remit_active{service="`+service+`"} 1`)
		})
		return len(found) == 1
	})
	return found[0]
}

func (c *testCluster) try(env []string, args ...string) (string, error) {
	command := exec.CommandContext(c.t.Context(), testkit.Binary, args...)
	command.Env = harness.Environment(append([]string{
		"REMIT_URL=" + c.Of("gateway")[0].Address("http"), "REMIT_KEY=" + c.RootKey, "REMIT_TLS_CA=" + c.Secret("operator", "ca.crt"),
	}, env...)...)
	output, err := command.CombinedOutput()
	return string(output), err
}

func (c *testCluster) cli(args ...string) string {
	c.t.Helper()
	output, err := c.try(nil, args...)
	if err != nil {
		c.t.Fatalf("remit %q: %v: %s", args, err, output)
	}
	return output
}
