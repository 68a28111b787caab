package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/spf13/viper"

	"github.com/remit-gateway/remit/internal/transport/mcpclient"
)

const (
	// defaultFileName is the settings file that is read if none is named. It is in the data folder, because agents and
	// sandboxes are kept out of that folder, and so cannot create the file and have Remit run their commands.
	defaultFileName = "settings.yaml"
	commandsSetting = "mcp_commands"
)

// readFile reads the settings file into values, and returns its path. The default file may always be missing.
func readFile(values *viper.Viper, mayBeMissing bool) (path string, err error) {
	named := values.GetString(fileFlag)
	path = cmp.Or(named, filepath.Join(values.GetString("data"), defaultFileName))
	values.SetConfigFile(path)
	err = values.ReadInConfig()
	switch {
	case named == "" && !isFolder(filepath.Dir(path)), (named == "" || mayBeMissing) && errors.Is(err, fs.ErrNotExist):
		return path, nil
	case err != nil:
		return "", fmt.Errorf("read %s: %w", path, err)
	case named == "" && values.InConfig("data"):
		return "", fmt.Errorf("%s is in the data folder, so it cannot have the setting data; use --data or REMIT_DATA", path)
	}
	return path, nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// CommandsIn returns the mcp_commands in the content of a settings file. The path's extension gives the format.
func CommandsIn(path string, content []byte) ([]mcpclient.Command, error) {
	values := viper.New()
	values.SetConfigType(strings.TrimPrefix(filepath.Ext(path), "."))
	if err := values.ReadConfig(bytes.NewReader(content)); err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	if err := checkNames(values); err != nil {
		return nil, fmt.Errorf("in %s, %w", path, err)
	}
	commands, err := parseMCPCommands(values.Get(commandsSetting))
	if err != nil {
		return nil, fmt.Errorf("in %s, the setting %s %w", path, commandsSetting, err)
	}
	return commands, nil
}

// CommandSource returns a function that gives the current mcp_commands, and is safe for concurrent use. It reads the
// settings file again each time, unless a flag or a variable has given the commands. While that file is missing, empty
// or invalid, the function returns the last good commands.
func (s *Settings) CommandSource() func() []mcpclient.Command {
	// Without its folder, as in a cluster, the default file is not watched: a sandboxed server could create both.
	if !s.commandsFromFile || !isFolder(filepath.Dir(s.File)) {
		return func() []mcpclient.Command { return s.MCPCommands }
	}
	return (&commandFile{path: s.File, commands: s.MCPCommands}).current
}

type commandFile struct {
	path string

	mu sync.Mutex
	// content is what the file held when it was last parsed, so that a fault is logged only once.
	content  []byte
	commands []mcpclient.Command
}

func (f *commandFile) current() []mcpclient.Command {
	f.mu.Lock()
	defer f.mu.Unlock()
	content, err := os.ReadFile(f.path)
	// Editors empty or remove a file for a moment while they save it.
	if err != nil || len(content) == 0 || bytes.Equal(content, f.content) {
		return f.commands
	}
	f.content = content
	commands, err := CommandsIn(f.path, content)
	if err != nil {
		slog.Warn("the settings file is invalid, so the last good mcp_commands stay in use", "cause", err)
		return f.commands
	}
	f.commands = commands
	return commands
}

// MCPHomes returns the folder that holds the home folders of the stdio servers that have keep_home.
func (s *Settings) MCPHomes() string { return filepath.Join(s.Data, "mcp-homes") }

// CreateDataFolder creates a folder with a .gitignore that ignores all of it, because a data folder holds keys and
// is often created inside a project. It leaves an existing folder as it is.
func CreateDataFolder(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(path, ".gitignore"), []byte("*\n"), 0o600)
}
