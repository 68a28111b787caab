package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
)

func queryCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "query SQL", Short: "Run read-only SQL on the audit trail", Args: cobra.ExactArgs(1),
		Example: `  remit query "SELECT tool, sum(cost_usd) FROM tool_calls GROUP BY tool" --format CSVWithNames`,
	}
	format := command.Flags().String("format", "PrettyCompact", "any ClickHouse output format; --json is JSON")
	command.RunE = func(command *cobra.Command, args []string) error {
		if asJSON, _ := command.Flags().GetBool("json"); asJSON && !command.Flags().Changed("format") {
			*format = "JSON"
		}
		remit, err := connect()
		if err != nil {
			return err
		}
		result, err := remit.Query(command.Context(), api.Query{SQL: args[0], Format: *format})
		if err != nil {
			return err
		}
		defer result.Close()
		_, err = io.Copy(command.OutOrStdout(), result)
		return err
	}
	return command
}
