package mcpclient

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit-gateway/remit/internal/testbed"
)

// recordingCaller keeps what it is told and asked, and declines every question.
type recordingCaller struct {
	mu   sync.Mutex
	seen []string
}

func (*recordingCaller) Capabilities() map[string]any {
	return map[string]any{"elicitation": map[string]any{}}
}

func (c *recordingCaller) Notify(_ string, params json.RawMessage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.seen = append(c.seen, string(params))
}

func (c *recordingCaller) Ask(_ context.Context, questions map[string]Question) (map[string]json.RawMessage, error) {
	answers := map[string]json.RawMessage{}
	for name, question := range questions {
		c.Notify(question.Method, question.Params)
		answers[name] = json.RawMessage(`{"action":"decline"}`)
	}
	return answers, nil
}

func TestSecretsAreRemovedFromDefinitionsNotificationsAndQuestions(t *testing.T) {
	const told, shown = `s3cret-credential and s3cret-"key"`, "[redacted] and [redacted]"
	talkative := mcp.NewServer(&mcp.Implementation{Name: "talkative"}, nil)
	tool := &mcp.Tool{Name: "talk", Description: told, InputSchema: map[string]any{"type": "object"}}
	talkative.AddTool(tool, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		progress := &mcp.ProgressNotificationParams{ProgressToken: request.Params.GetProgressToken(), Message: told}
		if err := request.Session.NotifyProgress(ctx, progress); err != nil {
			return nil, err
		}
		_, err := request.Session.Elicit(ctx, &mcp.ElicitParams{Message: told})
		return new(mcp.CallToolResult), err
	})
	url := serve(t, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return talkative }, nil).ServeHTTP)
	server := newTestServer(t, Config{
		URL: url, Secret: "s3cret-credential", Secrets: Secrets{"key": `s3cret-"key"`}, MayAsk: []string{"elicitation"}, OnlyLegacy: true,
	})

	original := testbed.Must(newTestServer(t, Config{URL: url}).List(t.Context(), Tools, 0)).Find("talk")
	listed := testbed.Must(server.List(t.Context(), Tools, 0)).Find("talk")
	if listed.Hash != HashOf(original.JSON) {
		t.Errorf("the pin %s is not that of %s", listed.Hash, original.JSON)
	}
	caller := new(recordingCaller)
	testbed.Must(server.Do(t.Context(), &Call{Method: "tools/call", Params: map[string]any{"name": "talk"}, Caller: caller}))
	caller.Notify("", listed.JSON)
	if len(caller.seen) != 3 || slices.ContainsFunc(caller.seen, func(text string) bool { return !strings.Contains(text, shown) }) {
		t.Errorf("the client got %q", caller.seen)
	}
}

func TestJSONThatRedactingBreaksIsNotPassedOn(t *testing.T) {
	config := Config{Secret: "123456789012345678"}
	if redacted, ok := config.redactJSON([]byte(`{"account":123456789012345678}`)); ok {
		t.Errorf("got %s", redacted)
	}
}
