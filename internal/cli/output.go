package cli

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/preview"
)

// output prints for people. Whatever it is given stays text: it cannot move the cursor or fake a row.
type output struct{ table *tabwriter.Writer }

// show prints a value as JSON if --json was given, and otherwise as the function does.
func show(command *cobra.Command, value any, forPeople func(*output)) error {
	if asJSON, _ := command.Flags().GetBool("json"); asJSON {
		return printJSON(command, value)
	}
	out := &output{tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)}
	forPeople(out)
	return out.table.Flush()
}

func printJSON(command *cobra.Command, value any) error {
	encoded, err := json.Marshal(value, json.Deterministic(true), jsontext.WithIndent("  "))
	if err == nil {
		_, err = fmt.Fprintf(command.OutOrStdout(), "%s\n", encoded)
	}
	return err
}

func (o *output) linef(format string, args ...any) {
	fmt.Fprintln(o.table, preview.Line(fmt.Sprintf(format, args...)))
}

func (o *output) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = cmp.Or(preview.Line(cellText(cell)), "-")
	}
	fmt.Fprintln(o.table, strings.Join(texts, "\t"))
}

func cellText(cell any) string {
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

// labelled returns name=value for each pair that has a value.
func labelled(pairs ...string) (labels []string) {
	for ; len(pairs) > 0; pairs = pairs[2:] {
		if pairs[1] != "" {
			labels = append(labels, pairs[0]+"="+pairs[1])
		}
	}
	return labels
}

func decimals(currency string, amounts ...int64) (cells []any) {
	for _, minor := range amounts {
		cells = append(cells, money.Decimal(minor, currency))
	}
	return cells
}
