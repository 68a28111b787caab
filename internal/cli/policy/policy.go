// Package policy has the commands that say what agents may do: writing, applying and trying out a policy, and freezes.
package policy

import (
	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

// Commands returns the top-level commands of this area.
func Commands() []*cobra.Command {
	return []*cobra.Command{
		initCommand(), applyCommand(), policyCommand(), explainCommand(), replayCommand(), bindingsCommand(), pricesCommand(),
		observeCommand(), freezeCommand(), unfreezeCommand(),
	}
}

func policyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "policy",
		Short: "Print the current policy, as JSON that can be applied",
		Args:  cobra.NoArgs,
	}
	command.AddCommand(suggestCommand(), testCommand())
	version := command.Flags().Uint64("version", 0, "print the policy as it was at this registry version")
	command.RunE = func(command *cobra.Command, _ []string) error {
		remit, err := cmdutil.Connect()
		if err != nil {
			return err
		}
		var found *api.Policy
		if command.Flags().Changed("version") {
			found, err = remit.PolicyAt(command.Context(), *version)
		} else {
			found, err = remit.Policy(command.Context())
		}
		if err != nil {
			return err
		}
		return cmdutil.PrintJSON(command, found.Policy)
	}
	return command
}
