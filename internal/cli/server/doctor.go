package server

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/app/config"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

func doctorCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check the set-up from end to end, and say how to fix each fault",
		Long: `Check the settings, the services, every credential and upstream that the policy names, Slack, the clock, the disk,
the key files and the sandbox. No check costs money, calls a tool or posts a message.

The command fails if a check does. Warnings alone do not fail it. If Remit is not running, it checks this machine with
the settings that you give.` + cmdutil.SettingsHelp,
		Args: cobra.NoArgs,
	}
	config.AddFlags(command.Flags())
	command.RunE = func(command *cobra.Command, _ []string) error {
		diagnosis := diagnose(command.Context(), command.Flags())
		if err := cmdutil.Show(command, diagnosis, func(out *cmdutil.Output) { printDiagnosis(out, diagnosis) }); err != nil {
			return err
		}
		if countFindings(diagnosis, api.SetupFailure) > 0 {
			return &cmdutil.ExitError{Code: 1}
		}
		return nil
	}
	return command
}

func countFindings(diagnosis *api.Diagnosis, status api.SetupStatus) (count int) {
	for _, finding := range diagnosis.Findings {
		if finding.Status == status {
			count++
		}
	}
	return count
}

// loudLabels make the faults stand out among the other statuses, which are printed as they are.
var loudLabels = map[api.SetupStatus]string{api.SetupWarning: "WARNING", api.SetupFailure: "FAILURE"}

func printDiagnosis(out *cmdutil.Output, diagnosis *api.Diagnosis) {
	var group string
	for _, finding := range diagnosis.Findings {
		if finding.Group != group {
			group = finding.Group
			out.Linef("%s", group)
		}
		label := cmp.Or(loudLabels[finding.Status], string(finding.Status))
		out.Linef("  %-7s  %s: %s", label, finding.Name, strings.Join(strings.Fields(finding.Message), " "))
		if finding.Fix != "" {
			out.Linef("           Fix: %s", finding.Fix)
		}
	}
	out.Linef("")
	out.Linef("Failures: %d. Warnings: %d.", countFindings(diagnosis, api.SetupFailure), countFindings(diagnosis, api.SetupWarning))
}
