package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/pricetable"
)

func pricesCommand() *cobra.Command {
	return &cobra.Command{
		Use: "prices [TEXT]", Short: "List the built-in price table, or the models whose name has some text", Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			text := strings.ToLower(strings.Join(args, ""))
			table := *pricetable.BuiltIn()
			table.Models = slices.DeleteFunc(slices.Clone(table.Models), func(model policy.Model) bool { return !strings.Contains(model.Catalog, text) })
			if len(table.Models) == 0 {
				return fmt.Errorf("no model in the price table has %q in its name", text)
			}
			return show(command, table, func(out *output) { printPrices(out, &table) })
		},
	}
}

func printPrices(out *output, table *pricetable.Table) {
	out.row("CATALOG", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "WINDOW", "MAX OUTPUT", "TIERS")
	for _, model := range table.Models {
		var tiers []string
		for _, tier := range slices.Sorted(maps.Keys(model.PriceMultipliers)) {
			tiers = append(tiers, fmt.Sprintf("%s=%s", tier, model.PriceMultipliers[tier]))
		}
		var maxOutput any = ""
		if model.MaxOutputTokens > 0 {
			maxOutput = model.MaxOutputTokens
		}
		out.row(append(priceCells(model.Catalog, model.USDPerMillion), model.MaxInputTokens, maxOutput, tiers)...)
		for _, long := range model.LongInput {
			out.row(append(priceCells(fmt.Sprintf("  above %d tokens", long.AboveTokens), long.USDPerMillion), "", "", "")...)
		}
	}
	out.linef("")
	out.linef("Prices are US dollars for a million tokens, as of %s. The data is from:", table.Date)
	for _, source := range table.Sources {
		out.linef("  %s", source)
	}
}

// priceCells shows the input price for a cache price that is left out, as that is what is charged.
func priceCells(name string, prices policy.Prices) []any {
	var output any = ""
	if prices.Output != nil {
		output = *prices.Output
	}
	return []any{name, prices.Input, output, *cmp.Or(prices.CacheRead, &prices.Input), *cmp.Or(prices.CacheWrite, &prices.Input)}
}
