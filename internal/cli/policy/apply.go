package policy

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

func applyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "apply [-f PATH...]",
		Short: "Apply a policy, and show what changes and what is risky",
	}
	var options client.ApplyOptions
	flags := command.Flags()
	paths := cmdutil.AddPolicyFlag(command, defaultPolicyFile)
	flags.BoolVar(&options.DryRun, "dry-run", false, "check the policy and show the changes, without applying it")
	ifVersion := flags.Uint64("if-version", 0, "fail if another policy was applied after this registry version")
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, args []string) (*api.Applied, error) {
		if flags.Changed("if-version") {
			options.IfVersion = ifVersion
		}
		files, err := paths.Load(args...)
		if err != nil {
			return nil, err
		}
		return remit.ApplyPolicyFiles(ctx, files.Policy, options)
	}, printApplied)
}

func printApplied(out *cmdutil.Output, applied *api.Applied) {
	signs := map[string]string{"added": "+", "changed": "~", "removed": "-"}
	for _, change := range applied.Changes {
		out.Linef("%s %s %s", signs[change.Action], change.Section, change.Name)
		for _, field := range change.Fields {
			out.Linef("    %s: %.200s -> %.200s", field.Field, cmp.Or(string(field.From), "(unset)"), cmp.Or(string(field.To), "(unset)"))
		}
	}
	for _, binding := range applied.Bound {
		out.Linef("bound: %s", binding)
	}
	for _, binding := range applied.Unbound {
		out.Linef("unbound: %s", binding)
	}
	for _, warning := range applied.Warnings {
		out.Linef("warning: %s", warning)
	}
	printObserveChanges(out, applied.ObserveChanges, applied.DryRun)
	switch {
	case len(applied.Changes)+len(applied.Bound)+len(applied.Unbound) == 0:
		out.Linef("No changes. The registry version is %d.", applied.RegistryVersion)
	case applied.DryRun:
		out.Linef("Dry run: nothing was applied.")
	default:
		out.Linef("Applied as registry version %d.", applied.RegistryVersion)
	}
}
