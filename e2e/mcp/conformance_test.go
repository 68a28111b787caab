package mcp_test

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

// startConformanceServer builds and runs the Go SDK's reference server for the conformance suite, and returns its URL.
func startConformanceServer(t *testing.T, stateless bool) string {
	program := filepath.Join(t.TempDir(), "fixture")
	if output, err := exec.Command("go", "build", "-o", program,
		"github.com/modelcontextprotocol/go-sdk/conformance/everything-server").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	free := testbed.Must(net.Listen("tcp", "127.0.0.1:0"))
	address := free.Addr().String()
	fixture := exec.Command(program, "-http="+address, fmt.Sprint("-stateless=", stateless))
	testbed.Check(t, free.Close())
	testbed.Check(t, fixture.Start())
	t.Cleanup(func() {
		_ = fixture.Process.Kill()
		_ = fixture.Wait()
	})
	testbed.Eventually(t, "the fixture listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return "http://" + address
}

func TestTheOfficialConformanceSuite(t *testing.T) {
	testbed.OnlyWithAll(t, "runs the MCP conformance suite")
	for _, revision := range []string{testkit.LegacyMCP, testkit.ModernMCP} {
		t.Run(revision, func(t *testing.T) {
			f := testkit.StartMCPUnregistered(t, testkit.NoEngine)
			f.Register("may_ask: [elicitation, sampling, roots], url: " + startConformanceServer(t, revision == testkit.ModernMCP))
			f.EditPolicy(`"1.0"`, "1.0.0")
			// The suite calls fixed names, so the tools' ids have no prefix.
			review := f.Review()
			entries := `  - &mcp {<<: *plain, tool_id: resources, execution_type: mcp, mcp_server: files, mcp_resources: ["test://*"]}`
			for _, tool := range review.Items {
				entries += fmt.Sprintf("\n  - {<<: *mcp, mcp_resources: [], tool_id: %s, schema_hash: %q}", tool.Name, tool.SchemaHash)
			}
			for _, prompt := range review.Prompts {
				entries += fmt.Sprintf("\n  - {<<: *mcp, mcp_resources: [], tool_id: %s, mcp_prompt: %[1]s, schema_hash: %q}",
					prompt.Name, prompt.SchemaHash)
			}
			f.AppendPolicy(entries)
			t.Log(f.RunProgram("node", "e2e/node_modules/.bin/conformance", "server",
				"--url", f.StableURL("Authorization", "Bearer "+f.Agent.Secret)+"/mcp",
				"--requirements", revision, "--expected-failures", "e2e/mcp/testdata/conformance-"+revision+".yaml"))
		})
	}
}
