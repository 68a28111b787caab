package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/internal/cli/codingagent"
)

type object = map[string]any

// connection is the settings of one kind of client. None holds a key: each takes it from REMIT_KEY.
type connection struct {
	name, where string
	// settings is an object, or the lines of a file that is not JSON.
	settings any
}

// localRemit is Remit as a client on this machine reaches it.
func localRemit() codingagent.Remit {
	program, _ := os.Executable()
	return codingagent.Remit{URL: remitURL(), Program: cmp.Or(program, "remit")}
}

func connections(remit codingagent.Remit) []connection {
	home, _ := os.UserHomeDir()
	codexFile := filepath.Join(cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home, ".codex")), "config.toml")
	exports := func(sdk, address string) []string {
		return []string{"export " + sdk + "_BASE_URL=" + codingagent.ShellQuote(address), "export " + sdk + `_API_KEY="$REMIT_KEY"`}
	}
	return []connection{
		{"claude", "Claude Code 2.1.295 or later, for its own tools: .claude/settings.json, or the managed settings", remit.ClaudeSettings()},
		{"codex", "Codex: the first lines of " + codexFile, remit.CodexSettings(codexFile)},
		{"opencode", "opencode, for its model calls and MCP: opencode.json", remit.OpencodeSettings()},
		{"opencode-plugin", "opencode, for its own tools: .opencode/plugins/remit.js", strings.Split(strings.TrimSpace(remit.OpencodePlugin()), "\n")},
		{"cursor", "Cursor, for MCP: .cursor/mcp.json", remit.CursorServers()},
		{"mcp", "MCP clients that speak HTTP: Claude Code's .mcp.json, or the like", remit.MCPServers()},
		{"stdio", "MCP clients that only start commands; write the key itself if yours does not fill in variables", remit.StdioServers()},
		{"openai", "OpenAI's SDKs", exports("OPENAI", remit.OpenAIURL())},
		{"anthropic", "Anthropic's SDKs, and Claude Code's model calls", exports("ANTHROPIC", remit.AnthropicURL())},
	}
}

func connectCommand() *cobra.Command {
	all, names := connections(localRemit()), []string{}
	for _, c := range all {
		names = append(names, c.name)
	}
	return &cobra.Command{
		Use: "connect [" + strings.Join(names, "|") + "]", Short: "Print the settings that send a client's calls through Remit",
		Long: "Print the settings that send a client's calls through the Remit at REMIT_URL. Given one client, it prints them alone, ready for a file.",
		Args: cobra.MaximumNArgs(1), ValidArgs: names,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 1 {
				at := slices.Index(names, strings.TrimSuffix(strings.ToLower(args[0]), "-code"))
				if at < 0 {
					return fmt.Errorf("the clients are %s", strings.Join(names, ", "))
				}
				return all[at].print(command)
			}
			if asJSON, _ := command.Flags().GetBool("json"); asJSON {
				byName := object{}
				for _, c := range all {
					byName[c.name] = c.settings
				}
				return printJSON(command, byName)
			}
			fmt.Fprintln(command.OutOrStdout(), "# Set REMIT_KEY to the agent's own key, from: remit key create")
			for _, c := range all {
				fmt.Fprintf(command.OutOrStdout(), "\n# %s (remit connect %s)\n", c.where, c.name)
				if err := c.print(command); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

func (c connection) print(command *cobra.Command) error {
	lines, isText := c.settings.([]string)
	if asJSON, _ := command.Flags().GetBool("json"); asJSON || !isText {
		return printJSON(command, c.settings)
	}
	_, err := fmt.Fprintln(command.OutOrStdout(), strings.Join(lines, "\n"))
	return err
}
