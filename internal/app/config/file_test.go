package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheCommandsFollowTheSettingsFileWhileItIsValid(t *testing.T) {
	data := t.TempDir()
	t.Setenv("REMIT_DATA", data)
	settings, err := LoadToEdit("")
	if err != nil {
		t.Fatal(err)
	}
	current := settings.CommandSource()
	t.Setenv("REMIT_MCP_COMMANDS", "[{server_id: fixed, command: [x]}]")
	overridden, err := LoadToEdit("")
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct{ content, want string }{
		{"", ""},
		{"mcp_commands: [{server_id: a, command: [x]}]", "a"},
		{"mcp_commands: [{server_id: b", "a"},
		{"mcp_comands: []", "a"},
		{"", "a"},
		{"mcp_commands: [{server_id: b, command: [x]}, {server_id: c, command: [x]}]", "b c"},
		{"mcp_commands: []", ""},
	} {
		if err := os.WriteFile(filepath.Join(data, defaultFileName), []byte(step.content), 0o600); err != nil {
			t.Fatal(err)
		}
		var ids []string
		for _, command := range current() {
			ids = append(ids, command.ServerID)
		}
		if got := strings.Join(ids, " "); got != step.want || overridden.CommandSource()()[0].ServerID != "fixed" {
			t.Errorf("after %q: got %q", step.content, got)
		}
	}
}
