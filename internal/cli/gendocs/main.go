// Command gendocs writes the manual's reference pages: commands.md from the tree of commands, settings.md from the
// declarations in package config, and limits.md from the constants that have a //remit:limit directive (see
// directives.go). Run it with `go generate ./internal/cli`.
package main

import (
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/remit-gateway/remit/internal/cli"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: gendocs MODULE_ROOT")
	}
	root := os.Args[1]
	generated, err := pages(root)
	if err != nil {
		log.Fatal(err)
	}
	for name, text := range generated {
		if err := os.WriteFile(filepath.Join(root, "docs", name), []byte(text), 0o644); err != nil { //nolint:gosec // the manual is public
			log.Fatal(err)
		}
	}
}

// pages returns the text of each page by its file name. The module's source is in the folder root.
func pages(root string) (map[string]string, error) {
	limits, err := findLimits(root)
	if err != nil {
		return nil, err
	}
	return map[string]string{
		"commands.md": commandsPage(cli.NewRootCommand()),
		"settings.md": settingsPage(),
		"limits.md":   limitsPage(limits),
	}, nil
}

// generatedNote begins each page. A reader of the rendered page does not see it.
const generatedNote = "<!-- Written by `go generate ./internal/cli`. Edit the Go source, and not this page. -->\n\n"

// tableRow returns one row of a Markdown table.
func tableRow(cells ...string) string {
	row := "|"
	for _, cell := range cells {
		row += " " + strings.ReplaceAll(cell, "|", `\|`) + " |"
	}
	return row + "\n"
}

// code returns text as inline code, or "" if there is no text.
func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}
