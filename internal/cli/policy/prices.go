package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/pricetable"
)

func pricesCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "prices [TEXT]",
		Short: "List the built-in prices of models",
		Long:  "List the built-in prices of all models, or of those whose name contains TEXT.",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			text := strings.ToLower(strings.Join(args, ""))
			table := *pricetable.BuiltIn()
			table.Models = slices.DeleteFunc(slices.Clone(table.Models), func(model policy.Model) bool {
				return !strings.Contains(model.Catalog, text)
			})
			if len(table.Models) == 0 {
				return fmt.Errorf("no model in the price table has %q in its name", text)
			}
			return cmdutil.Show(command, table, func(out *cmdutil.Output) { printPrices(out, &table) })
		},
	}
}

func printPrices(out *cmdutil.Output, table *pricetable.Table) {
	out.Row("CATALOG", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "WINDOW", "MAX OUTPUT", "TIERS")
	for _, model := range table.Models {
		var tiers []string
		for _, tier := range slices.Sorted(maps.Keys(model.PriceMultipliers)) {
			tiers = append(tiers, fmt.Sprintf("%s=%s", tier, model.PriceMultipliers[tier]))
		}
		var maxOutput any = ""
		if model.MaxOutputTokens > 0 {
			maxOutput = model.MaxOutputTokens
		}
		out.Row(append(priceCells(model.Catalog, model.USDPerMillion), model.MaxInputTokens, maxOutput, tiers)...)
		for _, long := range model.LongInput {
			name := fmt.Sprintf("  above %d tokens", long.AboveTokens)
			out.Row(append(priceCells(name, long.USDPerMillion), "", "", "")...)
		}
	}
	out.Linef("")
	out.Linef("Prices are US dollars for a million tokens, as of %s. The data is from:", table.Date)
	for _, source := range table.Sources {
		out.Linef("  %s", source)
	}
}

// priceCells returns the first five cells of a row. Where a model has no cache price it shows the input price, because
// that is what Remit charges then.
func priceCells(name string, prices policy.Prices) []any {
	var output any = ""
	if prices.Output != nil {
		output = *prices.Output
	}
	cacheRead := cmp.Or(prices.CacheRead, &prices.Input)
	cacheWrite := cmp.Or(prices.CacheWrite, &prices.Input)
	return []any{name, prices.Input, output, *cacheRead, *cacheWrite}
}
