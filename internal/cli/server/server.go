// Package server has the commands that run Remit and look after its data. Apart from status and doctor, which ask the
// API, they parse their flags, call package app and print the result.
package server

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/app"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

// Commands returns the top-level commands of this area.
func Commands() []*cobra.Command {
	return []*cobra.Command{
		upCommand(), serveCommand(), clusterCommand(), statusCommand(), doctorCommand(), healthCommand(),
		backupCommand(), restoreCommand(), recoverCommand(), versionCommand(),
	}
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			versions := map[string]any{"version": app.Version(), "go": runtime.Version(), "log_format": events.FormatVersion}
			return cmdutil.Show(command, versions, func(out *cmdutil.Output) {
				out.Linef("remit %s (%s, log format %d)", app.Version(), runtime.Version(), events.FormatVersion)
			})
		},
	}
}
