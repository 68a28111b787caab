package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

type object = map[string]any

// connection is the settings of one kind of client. None holds a key: each takes it from REMIT_KEY.
type connection struct {
	name, where string
	// settings is an object, or lines for a shell.
	settings any
}

func connections(address string) []connection {
	// Without onFailure, Claude Code goes on with a call when Remit cannot be reached.
	hook := func(extra object) []object {
		handler := object{"type": "http", "url": address + "/hooks/claude", "headers": object{"Authorization": "Bearer $REMIT_KEY"}, "allowedEnvVars": []string{"REMIT_KEY"}}
		maps.Copy(handler, extra)
		return []object{{"matcher": "*", "hooks": []object{handler}}}
	}
	program, _ := os.Executable()
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	return []connection{
		{"claude", "Claude Code 2.1.295 or later, for its own tools: .claude/settings.json, or the managed settings", object{"hooks": object{
			"PreToolUse": hook(object{"onFailure": "block", "timeout": 600}), "PostToolUse": hook(nil), "PostToolUseFailure": hook(nil),
		}}},
		{"mcp", "MCP clients that speak HTTP: Claude Code's .mcp.json, or the like", object{"mcpServers": object{"remit": object{
			"type": "http", "url": address + "/mcp", "headers": object{"Authorization": "Bearer ${REMIT_KEY}"},
		}}}},
		{"stdio", "MCP clients that only start commands; write the key itself if yours does not fill in variables", object{"mcpServers": object{"remit": object{
			"command": cmp.Or(program, "remit"), "args": []string{"mcp", "stdio"}, "env": object{"REMIT_URL": address, "REMIT_KEY": "${REMIT_KEY}"},
		}}}},
		{"openai", "OpenAI's SDKs", []string{"export OPENAI_BASE_URL=" + quote(address+"/openai/v1"), `export OPENAI_API_KEY="$REMIT_KEY"`}},
		{"anthropic", "Anthropic's SDKs, and Claude Code's model calls", []string{"export ANTHROPIC_BASE_URL=" + quote(address+"/anthropic"), `export ANTHROPIC_API_KEY="$REMIT_KEY"`}},
	}
}

func connectCommand() *cobra.Command {
	all, names := connections(remitURL()), []string{}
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
	lines, forShell := c.settings.([]string)
	if asJSON, _ := command.Flags().GetBool("json"); asJSON || !forShell {
		return printJSON(command, c.settings)
	}
	_, err := fmt.Fprintln(command.OutOrStdout(), strings.Join(lines, "\n"))
	return err
}
