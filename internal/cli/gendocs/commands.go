package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/remit-gateway/remit/internal/app/config"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

const commandsIntro = "Every command takes `--json`, to print JSON instead of a table, and `--help`.\n"

func commandsPage(root *cobra.Command) string {
	page := new(strings.Builder)
	fmt.Fprintf(page, "%s# Commands\n\n%s\n\n%s\n", generatedNote, markdown(root.Long), commandsIntro)

	page.WriteString("| Area | Commands |\n|---|---|\n")
	for _, area := range root.Groups() {
		var links []string
		for _, command := range commandsOf(root, area) {
			links = append(links, fmt.Sprintf("[%s](#remit-%[1]s)", command.Name()))
		}
		page.WriteString(tableRow(area.ID, strings.Join(links, ", ")))
	}

	for _, area := range root.Groups() {
		fmt.Fprintf(page, "\n## %s\n", area.ID)
		for _, command := range commandsOf(root, area) {
			writeCommand(page, command, "###")
		}
	}
	return page.String()
}

func commandsOf(root *cobra.Command, area *cobra.Group) []*cobra.Command {
	return slices.DeleteFunc(slices.Clone(root.Commands()), func(command *cobra.Command) bool { return command.GroupID != area.ID })
}

// writeCommand writes a command's section under a heading of the given level, followed by those of its subcommands.
func writeCommand(page *strings.Builder, command *cobra.Command, heading string) {
	fmt.Fprintf(page, "\n%s %s\n\n", heading, command.CommandPath())
	if command.Use != command.Name() {
		fmt.Fprintf(page, "%s\n\n", code(command.Parent().CommandPath()+" "+command.Use))
	}

	help, takesSettings := strings.CutSuffix(cmp.Or(command.Long, command.Short+"."), cmdutil.SettingsHelp)
	page.WriteString(markdown(help))
	if takesSettings {
		page.WriteString(" It takes the [settings](settings.md).")
	}
	for _, alias := range command.Aliases {
		fmt.Fprintf(page, " It can also be called as %s.", code(alias))
	}
	page.WriteString("\n")

	if command.Example != "" {
		// The block is not marked as sh, because the tests run those blocks, and examples have made-up ids.
		example := strings.ReplaceAll("\n"+command.Example, "\n  ", "\n")
		fmt.Fprintf(page, "\n```text%s\n```\n", example)
	}
	if !cmdutil.IsListGroup(command) {
		writeFlags(page, command.NonInheritedFlags())
	}
	for _, subcommand := range command.Commands() {
		writeCommand(page, subcommand, heading+"#")
	}
}

// writeFlags writes a table of the flags that are not settings, or nothing if there are none.
func writeFlags(page *strings.Builder, flags *pflag.FlagSet) {
	var rows string
	flags.VisitAll(func(flag *pflag.Flag) {
		if config.IsSettingFlag(flag) {
			return
		}
		placeholder, help := pflag.UnquoteUsage(flag)
		name := strings.TrimSpace("--" + flag.Name + " " + cmp.Or(placeholders[placeholder], placeholder))
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand + ", " + name
		}
		help = markdown(help)
		// A switch's default is left out, because that of --progress depends on where this program runs.
		if flag.Value.Type() != "bool" && !slices.Contains([]string{"", "0", "[]"}, flag.DefValue) {
			help += " (default " + code(flag.DefValue) + ")"
		}
		rows += tableRow(code(name), help)
	})
	if rows != "" {
		page.WriteString("\n| Flag | Meaning |\n|---|---|\n" + rows)
	}
}

// placeholders replaces the names of Go types, which pflag shows for a flag whose help names no placeholder.
var placeholders = map[string]string{"string": "TEXT", "strings": "TEXT", "stringArray": "TEXT", "int": "N", "uint": "N"}

var (
	quotedCommand = regexp.MustCompile(`"(remit [^"]+)"`)
	// codeWord matches a flag, or a name with an underscore, such as a variable or a setting.
	codeWord = regexp.MustCompile(`(^|[\s(])(--[a-z][a-z0-9-]*|[A-Za-z]+_[A-Za-z_]+)`)
)

// markdown marks the commands, flags and variables in a help text as code.
func markdown(help string) string {
	help = codeWord.ReplaceAllString(help, "$1`$2`")
	return quotedCommand.ReplaceAllString(help, "`$1`")
}
