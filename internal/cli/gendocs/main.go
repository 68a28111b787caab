// Command gendocs writes the manual's two generated pages into a folder: commands.md from the tree of commands, and
// settings.md from the declarations in package config. Run it with `go generate ./internal/cli`.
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
		log.Fatal("usage: gendocs FOLDER")
	}
	for name, text := range pages() {
		if err := os.WriteFile(filepath.Join(os.Args[1], name), []byte(text), 0o644); err != nil { //nolint:gosec // the manual is public
			log.Fatal(err)
		}
	}
}

// pages returns the text of each page by its file name.
func pages() map[string]string {
	return map[string]string{
		"commands.md": commandsPage(cli.NewRootCommand()),
		"settings.md": settingsPage(),
	}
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
