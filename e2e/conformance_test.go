package e2e

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/remit-gateway/remit/internal/testbed"
)

// startFixture runs the Go SDK's own server for the conformance suite.
func startFixture(t *testing.T, stateless bool) string {
	program := filepath.Join(t.TempDir(), "fixture")
	if output, err := exec.Command("go", "build", "-o", program, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	address := free.Addr().String()
	fixture := exec.Command(program, "-http="+address, fmt.Sprint("-stateless=", stateless))
	must(0, free.Close())
	must(0, fixture.Start())
	t.Cleanup(func() { _, _ = fixture.Process.Kill(), fixture.Wait() })
	testbed.Eventually(t, "the fixture listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return "http://" + address
}

func TestTheOfficialConformanceSuite(t *testing.T) {
	for _, revision := range []string{legacy, modern} {
		t.Run(revision, func(t *testing.T) {
			d := openDepot(t, noEngine)
			d.register("may_ask: [elicitation, sampling, roots], url: " + startFixture(t, revision == modern))
			d.edit(`"1.0"`, "1.0.0")
			// The suite calls fixed names, so the tools' ids have no prefix.
			review, entries := d.review(), `  - &mcp {<<: *plain, tool_id: resources, execution_type: mcp, mcp_server: files, mcp_resources: ["test://*"]}`
			for _, tool := range review.Items {
				entries += fmt.Sprintf("\n  - {<<: *mcp, mcp_resources: [], tool_id: %s, schema_hash: %q}", tool.Name, tool.SchemaHash)
			}
			for _, prompt := range review.Prompts {
				entries += fmt.Sprintf("\n  - {<<: *mcp, mcp_resources: [], tool_id: %s, mcp_prompt: %[1]s, schema_hash: %q}", prompt.Name, prompt.SchemaHash)
			}
			d.add(entries)
			t.Log(d.run("node", "node_modules/.bin/conformance", "server", "--url", d.steadyAddress("Authorization", "Bearer "+d.agent.Secret)+"/mcp",
				"--requirements", revision, "--expected-failures", "e2e/testdata/conformance-"+revision+".yaml"))
		})
	}
}
