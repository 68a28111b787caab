// Package policy has the commands that say what agents may do: writing, applying and trying out a policy, and freezes.
package policy

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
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
		Short: "Print the current policy, as JSON or YAML that can be applied",
		Args:  cobra.NoArgs,
	}
	command.AddCommand(checkCommand(), suggestCommand(), testCommand())
	version := command.Flags().Uint64("version", 0, "print the policy as it was at this registry version")
	asYAML := command.Flags().Bool("yaml", false, "print YAML instead of JSON")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *asYAML && cmdutil.WantsJSON(command) {
			return errors.New("give only one of --yaml and --json")
		}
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
		if *asYAML {
			return printYAML(command, found.Policy)
		}
		return cmdutil.PrintJSON(command, found.Policy)
	}
	return command
}

func printYAML(command *cobra.Command, stored []byte) error {
	loaded, err := policy.Load(stored)
	if err != nil {
		return err
	}
	text, err := policyfile.Format(loaded.Document)
	if err != nil {
		return err
	}
	_, err = command.OutOrStdout().Write(text)
	return err
}
