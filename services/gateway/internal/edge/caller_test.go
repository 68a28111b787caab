package edge

import (
	"net/http"
	"reflect"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

func TestChooseRun(t *testing.T) {
	now := time.Date(2026, time.January, 30, 12, 59, 0, 0, time.UTC)
	for _, test := range []struct {
		name    string
		header  http.Header
		session string
		want    string
	}{
		{"Remit's header comes first", http.Header{"Remit-Run-Id": {"named"}, "X-Claude-Code-Session-Id": {"s"}}, "mcp", "named"},
		{"Claude Code", http.Header{"X-Claude-Code-Session-Id": {"s"}}, "mcp", "s"},
		{"Codex", http.Header{"Session-Id": {"s"}}, "mcp", "s"},
		{"Codex with an underscore", http.Header{"Session_id": {"s"}}, "mcp", "s"},
		{"opencode", http.Header{"X-Session-Id": {"s"}}, "mcp", "s"},
		{"the protocol's session", nil, "mcp", "mcp"},
		{"one run an hour", nil, "", "key-2026-01-30T12"},
	} {
		if got := chooseRun(test.header, "key", test.session, now); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func TestReadCaller(t *testing.T) {
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	got := readCaller(http.Header{
		"Remit-User": {"ann"}, "Remit-Customer": {"c"}, "Remit-Workspace": {"w"}, "Remit-Agent": {"bot@1.2"},
		"Remit-Prompt-Version": {"p"}, "Remit-Model": {"m"}, "Traceparent": {"00-" + trace + "-00f067aa0ba902b7-01"},
	})
	want := commands.TracedIntent{TraceID: trace, Intent: api.Intent{
		User: "ann", Customer: "c", Workspace: "w", Agent: api.Agent{ID: "bot", Version: "1.2"}, PromptVersion: "p", Model: "m",
	}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
