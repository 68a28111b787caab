// Package mcpimport is the command `remit mcp import`, which brings the servers in an MCP client's file into Remit.
//
// Package mcpconfig reads the file. import.go decides what to do with each server, confine.go gives a stdio server its
// sandbox, memory.go keeps the data of the official memory server, and probe.go asks a server for its tools. settings.go
// writes the commands, package policyadd writes the policy, and report.go prints the outcome.
package mcpimport

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/cli/policyadd"
	"github.com/remit-gateway/remit/internal/domain/mcpconfig"
)

type options struct {
	*policyadd.Options
	settingsFile, output   string
	only, plain, noSandbox []string
}

// Command returns the command. remit says how the client's new configuration reaches Remit.
func Command(remit func() mcpconfig.Remit) *cobra.Command {
	command := &cobra.Command{
		Use:   "import FILE",
		Short: "Bring in the MCP servers of Claude Code, Claude Desktop, Cursor, VS Code or Codex",
		Long: `Read an MCP client's configuration, such as .mcp.json, and start or connect to each server in it to pin its tools.
Add the servers and tools to the policy file and to the policy in force, and the commands to the settings file.
Then name the secrets to set, and print the client's new configuration. FILE itself is never changed.

This runs the programs that FILE names, even in a dry run, so import only a file that you trust.`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one client's file, such as .mcp.json, .cursor/mcp.json, .vscode/mcp.json or ~/.codex/config.toml")
			}
			return nil
		},
	}
	o := &options{Options: policyadd.AddFlags(command)}
	flags := command.Flags()
	flags.StringVar(&o.settingsFile, "config", "", "settings `FILE` of remit up (default REMIT_CONFIG, or settings.yaml in the data folder)")
	flags.StringVarP(&o.output, "output", "o", "", "new `FILE` for the client's configuration, which is otherwise printed")
	flags.StringSliceVar(&o.only, "only", nil, "import only this `SERVER`; may be repeated")
	flags.StringSliceVar(&o.plain, "plain", nil, "`VARIABLE` that a dry run asks for, and whose value is no secret; may be repeated")
	flags.StringSliceVar(&o.noSandbox, "no-sandbox", nil, "`SERVER` that may reach all that Remit can, including its keys; may be repeated")
	command.RunE = func(command *cobra.Command, args []string) error {
		file, err := readClientFile(command, args[0])
		if err != nil {
			return err
		}
		if err := o.check(file); err != nil {
			return err
		}
		im, err := newImporter(command.Context(), o, remit(), command.ErrOrStderr())
		if err != nil {
			return err
		}
		report, err := im.run(command.Context(), file)
		if err != nil {
			return err
		}
		if err := report.show(command); err != nil {
			return err
		}
		return report.err()
	}
	return command
}

func readClientFile(command *cobra.Command, name string) (*mcpconfig.File, error) {
	source, err := cmdutil.OpenInput(command, name)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	content, err := io.ReadAll(io.LimitReader(source, mcpconfig.MaxBytes+1))
	if err != nil {
		return nil, err
	}
	path, err := filepath.Abs(name)
	if err != nil {
		return nil, err
	}
	file, err := mcpconfig.Read(path, content, homeFolder())
	if err != nil {
		return nil, fmt.Errorf("%s cannot be imported: %w", name, err)
	}
	return file, nil
}

// check finds the mistakes in the flags before any server is started.
func (o *options) check(file *mcpconfig.File) error {
	var ids []string
	for _, server := range file.Servers {
		ids = append(ids, server.ID)
	}
	for _, name := range slices.Concat(o.only, o.noSandbox) {
		if !slices.ContainsFunc(file.Servers, func(server *mcpconfig.Server) bool { return isNamed(server, name) }) {
			return fmt.Errorf("the file has no server %q; its servers are %s", name, strings.Join(ids, ", "))
		}
	}
	if o.output != "" && (exists(o.output) || !isFolder(filepath.Dir(o.output))) {
		return errors.New("--output must name a new file, in a folder that exists; an old file may hold the only copy of a secret")
	}
	return nil
}

func isNamed(server *mcpconfig.Server, names ...string) bool {
	return slices.Contains(names, server.Name) || slices.Contains(names, server.ID)
}

func homeFolder() string {
	home, _ := os.UserHomeDir() // Without one, ~ stands for the root.
	return home
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
