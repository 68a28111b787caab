package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestEnvironmentFilesAreThoseThatSetOneOfRemitsVariables(t *testing.T) {
	root := t.TempDir()
	for name, text := range map[string]string{
		"work/.env":        "A=1\nREMIT_SECRET_CRM=x",
		"work/.env.server": "PORT=1",
		"work/notes":       "REMIT_KEY=x",
		"conf/remit.env":   "OPENAI_API_KEY=x",
		"home/.bashrc":     "export REMIT_KEY=x",
		"home/.npmrc":      "registry=x",
	} {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(root + "/work")
	t.Setenv("HOME", root+"/home")
	settings := &Settings{File: "../conf/remit.yaml"}
	files := slices.DeleteFunc(settings.EnvironmentFiles(), func(path string) bool { return !strings.HasPrefix(path, root) })
	if want := []string{root + "/work/.env", root + "/conf/remit.env", root + "/home/.bashrc"}; !slices.Equal(files, want) {
		t.Errorf("got %v; want %v", files, want)
	}
}

func TestCommandsAreReadFromAnyKindOfFile(t *testing.T) {
	const read = "[{files [node a.js]  [Path=/Bin] TOKEN <nil> false false  0}]"
	for _, test := range []struct{ name, file, want string }{
		{"a.yaml", "mcp_commands:\n- {server_id: files, command: [node, a.js], env: [Path=/Bin], credential_variable: TOKEN}", read},
		{
			"a.toml", "[[mcp_commands]]\nserver_id = 'files'\ncommand = ['node', 'a.js']\nenv = ['Path=/Bin']\ncredential_variable = 'TOKEN'",
			read,
		},
		{"a.yaml", "mcp_commands: [{server_id: files, command: node a.js}]", `"0.command" must be an array`},
		{"a.yaml", "mcp_commands: [{server_id: files, command: [a], sandbx: {}}]", `"0.sandbx" is not a known field`},
		{
			"a.yaml", "mcp_commands: [{server_id: files, command: [a], sandbox: none, process_per: tenant, max_processes: 2}]",
			"tenant 2}] <nil>",
		},
		{"a.yaml", "mcp_commands: [{server_id: files, command: [a], sandbox: off}]", `"0.sandbox" must be an object`},
		{"a.yaml", "mcp_commands: [{server_id: files, command: [a], sandbox: false}]", `"0.sandbox" must be an object`},
		{"a.yaml", "mcp_commands: [{server_id: files, command: [a], sandbox: {none: true}}]", `"0.sandbox.none" is not a known field`},
		{"a.yaml", "mcp_commands: [{server_id: files, command: [a], process_per: all}]", "other than user or tenant"},
		{"a.yaml", "mcp_commands: [{server_id: files, command: [a], sandbox: }]", "an empty sandbox"},
		{"a.yaml", "mcp_commands: [{server_id: files, command: [a], sandbox: {read_paths: [data]}}]", "does not start with /"},
		{"a.yaml", "mcp_commands: [{server_id: files, command: [a]}, {server_id: files, command: [b]}]", "lists files twice"},
	} {
		path := filepath.Join(t.TempDir(), test.name)
		flags := pflag.NewFlagSet("", pflag.PanicOnError)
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

func TestEveryFieldIsDeclaredOnceAndItsDefaultParses(t *testing.T) {
	settings := new(Settings)
	declared := map[any]int{&settings.File: 1}
	for _, setting := range settings.declarations() {
		declared[setting.field]++
		if err := parseInto(setting.field, setting.Default); err != nil {
			t.Errorf("the default of %s %v", setting.Name, err)
		}
	}
	fields := reflect.ValueOf(settings).Elem()
	for i := range fields.NumField() {
		if !fields.Type().Field(i).IsExported() { // It records where a setting came from.
			continue
		}
		if count := declared[fields.Field(i).Addr().Interface()]; count != 1 {
			t.Errorf("the field %s has %d declarations", fields.Type().Field(i).Name, count)
		}
	}
}
