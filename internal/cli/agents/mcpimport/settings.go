package mcpimport

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/pelletier/go-toml/v2"

	"github.com/remit-gateway/remit/internal/app/config"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/yamledit"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
)

const commandsSetting = "mcp_commands"

// settingsFile is the settings of `remit up`, whose file may not exist yet.
type settingsFile struct {
	*config.Settings
	// commands are those in the file, even if a variable overrides them.
	commands []mcpclient.Command
}

func openSettings(named string) (*settingsFile, error) {
	settings, err := config.LoadToEdit(named)
	if err != nil {
		return nil, err
	}
	s := &settingsFile{Settings: settings}
	content, err := s.read()
	if err == nil && len(content) > 0 {
		s.commands, err = config.CommandsIn(s.File, content)
	}
	return s, err
}

func (s *settingsFile) read() ([]byte, error) {
	content, err := os.ReadFile(s.File)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}

// command returns a server's command in the file, or nil.
func (s *settingsFile) command(serverID string) *mcpclient.Command {
	at := slices.IndexFunc(s.commands, func(command mcpclient.Command) bool { return command.ServerID == serverID })
	if at < 0 {
		return nil
	}
	return &s.commands[at]
}

// add appends commands to the file, and keeps all else in it. In a dry run it only checks that it could.
func (s *settingsFile) add(commands []mcpclient.Command, dryRun bool) error {
	content, err := s.read()
	if err != nil {
		return err
	}
	switch extension := filepath.Ext(s.File); {
	case extension == ".toml":
		content, err = appendTOML(content, commands)
	case extension == ".json" && len(content) == 0:
		content, err = appendYAML([]byte("{}\n"), commands)
	default:
		content, err = appendYAML(content, commands)
	}
	if err == nil {
		_, err = config.CommandsIn(s.File, content)
	}
	if err != nil {
		return fmt.Errorf("the commands cannot be added to %s, so nothing was imported: %w", s.File, err)
	}
	if dryRun {
		return nil
	}
	if folder := filepath.Dir(s.File); folder == filepath.Clean(s.Data) {
		err = config.CreateDataFolder(folder)
	} else {
		err = os.MkdirAll(folder, 0o700)
	}
	if err != nil {
		return err
	}
	return cmdutil.WriteFile(s.File, content, 0o600)
}

// appendYAML also edits JSON, which it leaves as JSON.
func appendYAML(content []byte, commands []mcpclient.Command) ([]byte, error) {
	editor, err := yamledit.Open(content)
	if err != nil {
		return nil, err
	}
	for _, command := range commands {
		if err := editor.Append(commandsSetting, &command, ""); err != nil {
			return nil, err
		}
	}
	return editor.Bytes()
}

func appendTOML(content []byte, commands []mcpclient.Command) ([]byte, error) {
	// The detour through JSON gives the fields their names, and leaves out the empty ones.
	encoded, err := json.Marshal(map[string]any{commandsSetting: commands})
	if err != nil {
		return nil, err
	}
	var tables map[string]any
	if err := json.Unmarshal(encoded, &tables); err != nil {
		return nil, err
	}
	added, err := toml.Marshal(tables)
	return slices.Concat(content, []byte("\n"), added), err
}
