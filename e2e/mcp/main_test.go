// These tests cover the calls that Remit carries out itself: MCP over HTTP and stdio, and internal HTTP APIs.
package mcp_test

import (
	"context"
	"os"
	"slices"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit-gateway/remit/e2e/testkit"
)

func TestMain(m *testing.M) {
	// The tests of stdio servers have Remit start this same binary as the server.
	if slices.Contains(os.Args, probeArgument) {
		_ = probeServer().Run(context.Background(), new(mcp.StdioTransport))
		return
	}
	testkit.Main(m)
}
