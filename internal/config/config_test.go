package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestCommandsAreReadFromAnyKindOfFile(t *testing.T) {
	const read = "[{files [node a.js]  [Path=/Bin] TOKEN <nil>}]"
	for _, test := range []struct{ name, file, want string }{
		{"a.yaml", "mcp_commands:\n- {server_id: files, command: [node, a.js], env: [Path=/Bin], credential_variable: TOKEN}", read},
		{"a.toml", "[[mcp_commands]]\nserver_id = 'files'\ncommand = ['node', 'a.js']\nenv = ['Path=/Bin']\ncredential_variable = 'TOKEN'", read},
		{"a.yaml", "mcp_commands: [{server_id: files, command: node a.js}]", `"0.command" must be an array`},
		{"a.yaml", "mcp_commands: [{server_id: files, command: [a], sandbx: {}}]", `"0.sandbx" is not a known field`},
		{"a.yaml", "mcp_commands: [{server_id: files, command: [a], sandbox: }]", "an empty sandbox"},
		{"a.yaml", "mcp_commands: [{server_id: files, command: [a], sandbox: {read_paths: [data]}}]", "does not start with /"},
		{"a.yaml", "mcp_commands: [{server_id: files, command: [a]}, {server_id: files, command: [b]}]", "lists files twice"},
	} {
		path, flags := filepath.Join(t.TempDir(), test.name), pflag.NewFlagSet("", pflag.PanicOnError)
		if err := os.WriteFile(path, []byte(test.file), 0o600); err != nil {
			t.Fatal(err)
		}
		AddFlags(flags)
		_ = flags.Parse([]string{"--config", path})
		settings, err := Load(flags)
		if got := fmt.Sprint(settings.MCPCommands, err); !strings.Contains(got, test.want) {
			t.Errorf("%s gave %s; want %s", test.file, got, test.want)
		}
	}
}
