package audit

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

func queryCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "query SQL",
		Short:   "Run read-only SQL on the audit trail in ClickHouse",
		Example: `  remit query "SELECT tool, sum(cost_usd) FROM tool_calls GROUP BY tool" --format CSVWithNames`,
		Args:    cobra.ExactArgs(1),
	}
	format := command.Flags().String("format", "PrettyCompact", "any ClickHouse output format; --json selects JSON")
	command.RunE = func(command *cobra.Command, args []string) error {
		if cmdutil.WantsJSON(command) && !command.Flags().Changed("format") {
			*format = "JSON"
		}
		remit, err := cmdutil.Connect()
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
