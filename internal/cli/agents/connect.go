package agents

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/internal/cli/agents/codingagent"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

// clientSettings are the settings for one kind of client. They never hold a key: each client reads it from REMIT_KEY.
type clientSettings struct {
	name string
	// description names the client, and the file that the settings belong in.
	description string
	// content is a JSON object as a map, or the lines of any other kind of file as a []string.
	content any
}

func allClientSettings(remit codingagent.Remit) []clientSettings {
	home, _ := os.UserHomeDir()
	codexFile := filepath.Join(cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home, ".codex")), "config.toml")
	opencodePlugin := strings.Split(strings.TrimSpace(remit.OpencodePlugin()), "\n")
	exports := func(sdk, baseURL string) []string {
		return []string{"export " + sdk + "_BASE_URL=" + codingagent.ShellQuote(baseURL), "export " + sdk + `_API_KEY="$REMIT_KEY"`}
	}
	return []clientSettings{
		{"claude", "Claude Code 2.1.295 or later, for its own tools: .claude/settings.json, or the managed settings", remit.ClaudeSettings()},
		{"codex", "Codex: the first lines of " + codexFile, remit.CodexSettings(codexFile)},
		{"opencode", "opencode, for its model calls and MCP: opencode.json", remit.OpencodeSettings()},
		{"opencode-plugin", "opencode, for its own tools: .opencode/plugins/remit.js", opencodePlugin},
		{"cursor", "Cursor, for MCP: .cursor/mcp.json", remit.CursorServers()},
		{"mcp", "MCP clients that speak HTTP: Claude Code's .mcp.json, or the like", remit.MCPServers()},
		{"stdio", "MCP clients that only start commands; write the key itself if yours does not fill in variables", remit.StdioServers()},
		{"openai", "OpenAI's SDKs", exports("OPENAI", remit.OpenAIURL())},
		{"anthropic", "Anthropic's SDKs, and Claude Code's model calls", exports("ANTHROPIC", remit.AnthropicURL())},
	}
}

// withoutKey changes the settings of MCP clients for a user who has a login, a token or a key in a file. They then start
// `remit mcp stdio`, which finds its own secrets. It returns the names of the settings that it has changed.
func withoutKey(all []clientSettings, remit codingagent.Remit) (changed []string) {
	variables := map[string]string{}
	switch variable := cmdutil.CredentialVariable(); {
	case variable == "REMIT_KEY_FILE" || variable == "REMIT_TOKEN_FILE":
		variables[variable], _ = filepath.Abs(os.Getenv(variable))
	case variable != "" || !cmdutil.Login().Exists():
		return nil
	case os.Getenv("XDG_CONFIG_HOME") != "": // MCP clients pass on only a few variables, such as HOME.
		variables["XDG_CONFIG_HOME"] = os.Getenv("XDG_CONFIG_HOME")
	}
	if authority := os.Getenv("REMIT_TLS_CA"); authority != "" {
		variables["REMIT_TLS_CA"], _ = filepath.Abs(authority)
	}
	changed = []string{"cursor", "mcp", "stdio"}
	for i := range all {
		if slices.Contains(changed, all[i].name) {
			all[i].content = remit.StdioServersWith(variables)
		}
	}
	return changed
}

func connectCommand() *cobra.Command {
	all := allClientSettings(localRemit())
	var names []string
	for _, settings := range all {
		names = append(names, settings.name)
	}
	return &cobra.Command{
		Use:   "connect [" + strings.Join(names, "|") + "]",
		Short: "Print the settings that send a client's calls through Remit",
		Long: `Print the settings that send a client's calls through the Remit at REMIT_URL.
If you name a client, only its settings are printed, ready to be saved in a file.

If you have a login or REMIT_TOKEN_FILE, and no REMIT_KEY, the settings for MCP clients use that. The others always read a
key from REMIT_KEY; to do without one, use "remit exec".`,
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: names,
		RunE: func(command *cobra.Command, args []string) error {
			keyless := withoutKey(all, localRemit())
			if len(args) == 0 {
				return printAllClientSettings(command, all)
			}
			name := strings.TrimSuffix(strings.ToLower(args[0]), "-code") // accepts claude-code
			index := slices.Index(names, name)
			if index < 0 {
				return fmt.Errorf("the clients are %s", strings.Join(names, ", "))
			}
			if keyless != nil && !slices.Contains(keyless, name) {
				notef(command.ErrOrStderr(), "These settings read a key from REMIT_KEY. To use your login or token instead, run the client with remit exec.")
			}
			return all[index].print(command)
		},
	}
}

func printAllClientSettings(command *cobra.Command, all []clientSettings) error {
	if cmdutil.WantsJSON(command) {
		byName := map[string]any{}
		for _, settings := range all {
			byName[settings.name] = settings.content
		}
		return cmdutil.PrintJSON(command, byName)
	}
	fmt.Fprintln(command.OutOrStdout(), "# Set REMIT_KEY to the agent's own key, from: remit key create")
	for _, settings := range all {
		fmt.Fprintf(command.OutOrStdout(), "\n# %s (remit connect %s)\n", settings.description, settings.name)
		if err := settings.print(command); err != nil {
			return err
		}
	}
	return nil
}

func (s clientSettings) print(command *cobra.Command) error {
	lines, isText := s.content.([]string)
	if !isText || cmdutil.WantsJSON(command) {
		return cmdutil.PrintJSON(command, s.content)
	}
	_, err := fmt.Fprintln(command.OutOrStdout(), strings.Join(lines, "\n"))
	return err
}
