package cli

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
)

//go:embed starter.yaml
var starterPolicy []byte

const defaultPolicyFile = "policy.yaml"

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use: "init [FILE]", Short: "Write a starter policy, to policy.yaml or, for -, to standard output", Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			path := append(args, defaultPolicyFile)[0]
			if path == "-" {
				_, err := command.OutOrStdout().Write(starterPolicy)
				return err
			}
			file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644) //nolint:gosec // a policy holds no secrets
			if errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s exists, and was left as it is; name another file", path)
			} else if err != nil {
				return err
			}
			_, err = file.Write(starterPolicy)
			if err := errors.Join(err, file.Close()); err != nil {
				return err
			}
			return show(command, map[string]string{"file": path}, func(out *output) {
				out.linef("Wrote %s. Edit it, then run: remit apply -f %[1]s", path)
			})
		},
	}
}

func applyCommand() *cobra.Command {
	var path string
	var options client.ApplyOptions
	command := &cobra.Command{Use: "apply [-f FILE]", Short: "Apply a policy, and show what changes and what is risky"}
	command.Flags().StringVarP(&path, "file", "f", defaultPolicyFile, "the policy, as YAML or JSON, or - for standard input")
	command.Flags().BoolVar(&options.DryRun, "dry-run", false, "change nothing")
	ifVersion := command.Flags().Uint64("if-version", 0, "refuse if another policy was applied after this registry version")
	return remote(command, func(ctx context.Context, remit *client.Client, _ []string) (*api.Applied, error) {
		if command.Flags().Changed("if-version") {
			options.IfVersion = ifVersion
		}
		file, err := readInput(command, path)
		if err != nil {
			return nil, err
		}
		return remit.ApplyPolicy(ctx, file, options)
	}, printApplied)
}

func printApplied(out *output, applied *api.Applied) {
	signs := map[string]string{"added": "+", "changed": "~", "removed": "-"}
	for _, change := range applied.Changes {
		out.linef("%s %s %s", signs[change.Action], change.Section, change.Name)
		for _, field := range change.Fields {
			out.linef("    %s: %.200s -> %.200s", field.Field, cmp.Or(string(field.From), "(unset)"), cmp.Or(string(field.To), "(unset)"))
		}
	}
	for _, binding := range applied.Bound {
		out.linef("bound: %s", binding)
	}
	for _, binding := range applied.Unbound {
		out.linef("unbound: %s", binding)
	}
	for _, warning := range applied.Warnings {
		out.linef("warning: %s", warning)
	}
	switch {
	case len(applied.Changes)+len(applied.Bound)+len(applied.Unbound) == 0:
		out.linef("No changes. The registry version is %d.", applied.RegistryVersion)
	case applied.DryRun:
		out.linef("Dry run: nothing was applied.")
	default:
		out.linef("Applied as registry version %d.", applied.RegistryVersion)
	}
}

func policyCommand() *cobra.Command {
	command := &cobra.Command{Use: "policy", Short: "Print the policy in force, as JSON that can be applied", Args: cobra.NoArgs}
	version := command.Flags().Uint64("version", 0, "the policy at this registry version")
	command.RunE = func(command *cobra.Command, _ []string) error {
		remit, err := connect()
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
		return printJSON(command, found.Policy)
	}
	return command
}
