package cmdutil

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/internal/domain/preview"
)

// AddJSONFlag gives the root command, and so every command, the flag --json.
func AddJSONFlag(root *cobra.Command) {
	root.PersistentFlags().Bool("json", false, "print JSON instead of a table")
}

// WantsJSON reports whether --json was given.
func WantsJSON(command *cobra.Command) bool {
	wanted, _ := command.Flags().GetBool("json")
	return wanted
}

// Show prints a command's result: value as JSON if --json was given, and otherwise whatever render writes.
func Show(command *cobra.Command, value any, render func(*Output)) error {
	if WantsJSON(command) {
		return PrintJSON(command, value)
	}
	out := &Output{table: tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)}
	render(out)
	return out.table.Flush()
}

// PrintJSON prints a value as indented JSON, with the keys of maps sorted.
func PrintJSON(command *cobra.Command, value any) error {
	encoded, err := json.Marshal(value, json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(command.OutOrStdout(), "%s\n", encoded)
	return err
}

// Output prints lines and tables for people. Much of what it prints was written by agents, so it escapes control
// characters: no value can move the cursor or forge a row.
type Output struct{ table *tabwriter.Writer }

// Linef prints one line.
func (o *Output) Linef(format string, args ...any) {
	fmt.Fprintln(o.table, preview.Line(fmt.Sprintf(format, args...)))
}

// Row prints one row of a table. The columns of consecutive rows are aligned, and an empty cell is shown as "-".
func (o *Output) Row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = cmp.Or(preview.Line(CellText(cell)), "-")
	}
	fmt.Fprintln(o.table, strings.Join(texts, "\t"))
}

// CellText formats a value as Row does: a time as RFC 3339 in UTC, or as "" if it is zero, and a list joined by spaces.
func CellText(cell any) string {
	switch cell := cell.(type) {
	case time.Time:
		if cell.IsZero() {
			return ""
		}
		return cell.UTC().Format(time.RFC3339)
	case []string:
		return strings.Join(cell, " ")
	default:
		return fmt.Sprint(cell)
	}
}

// Labels takes alternating names and values, and returns "name=value" for each value that is not empty.
func Labels(pairs ...string) []string {
	var labels []string
	for i := 0; i < len(pairs); i += 2 {
		if name, value := pairs[i], pairs[i+1]; value != "" {
			labels = append(labels, name+"="+value)
		}
	}
	return labels
}
