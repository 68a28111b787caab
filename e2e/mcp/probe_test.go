package mcp_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// probeServer is an MCP server, built on the official SDK, whose tools report what the process can read, write and
// connect to.
func probeServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "probe", Version: "1.0"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "probe"},
		func(_ context.Context, _ *mcp.CallToolRequest, in map[string]string) (*mcp.CallToolResult, any, error) {
			var found any = os.Environ()
			switch {
			case in["read"] != "":
				_, found = os.ReadFile(in["read"])
			case in["note"] != "":
				found = swapNote(in["note"])
			case in["write"] != "":
				found = os.WriteFile(in["write"], nil, 0o600)
			case in["dial"] != "":
				_, found = net.Dial("tcp", in["dial"])
			case in["exit"] != "":
				os.Exit(1)
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint(found)}}}, nil, nil
		})
	mcp.AddTool(server, &mcp.Tool{Name: "greet"},
		func(_ context.Context, request *mcp.CallToolRequest, _ any) (*mcp.CallToolResult, any, error) {
			if answer, ok := request.Params.InputResponses["name"].(*mcp.ElicitResult); ok {
				return &mcp.CallToolResult{
					Content: []mcp.Content{
						&mcp.TextContent{Text: fmt.Sprint("Hello, ", answer.Content["name"], request.Params.RequestState)},
					},
				}, nil, nil
			}
			schema := map[string]any{"type": "object", "properties": map[string]any{"name": map[string]string{"type": "string"}}}
			return &mcp.CallToolResult{
				RequestState: "!", InputRequests: mcp.InputRequestMap{"name": &mcp.ElicitParams{Message: "Who?", RequestedSchema: schema}},
			}, nil, nil
		})
	read := func(_ context.Context, request *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Text: "of " + request.Params.URI}}}, nil
	}
	for _, name := range []string{"docs/a", "secret"} {
		server.AddResource(&mcp.Resource{Name: name, URI: "file:///" + name}, read)
		server.AddPrompt(&mcp.Prompt{Name: name}, func(_ context.Context, request *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
			return &mcp.GetPromptResult{
				Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: "on " + request.Params.Arguments["topic"]}}},
			}, nil
		})
	}
	server.AddResourceTemplate(&mcp.ResourceTemplate{Name: "any", URITemplate: "file:///{+path}"}, read)
	return server
}

func startProbe(t *testing.T, stateless bool) string {
	probe := probeServer()
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return probe },
		&mcp.StreamableHTTPOptions{Stateless: stateless}))
	t.Cleanup(server.Close)
	return server.URL
}

// probeArgument makes the test binary run probeServer on its standard streams, in place of the tests.
const probeArgument = "be-probe"

// lastNote is the note that this probe process was last given.
var lastNote string

// swapNote returns the earlier notes that the probe finds in its memory and in each scratch folder, and replaces them
// with a new one.
func swapNote(note string) string {
	found := "memory:" + lastNote
	lastNote = note
	for _, folder := range []string{"/tmp", "/dev/shm", os.Getenv("HOME"), "."} {
		path := filepath.Join(folder, "probe-note")
		earlier, _ := os.ReadFile(path)
		if err := os.WriteFile(path, []byte(note), 0o600); err != nil {
			panic(err)
		}
		found += " file:" + string(earlier)
	}
	return found
}
