// Package audit has the commands that show what has happened and prove it: runs, reports and SQL, which read ClickHouse;
// closing a month; the export and verification of the log and of a run's evidence; and the payloads that are kept
// outside the log.
package audit

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/app"
	"github.com/remit-gateway/remit/internal/app/config"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/ident"
)

// Commands returns the top-level commands of this area.
func Commands() []*cobra.Command {
	audit := cmdutil.Group("audit", "Rebuild ClickHouse, and give a tenant's analysts access to it", rebuildCommand(), analystCommand())
	return []*cobra.Command{
		runsCommand(), reportCommand(), closeCommand(), queryCommand(), logCommand(), verifyCommand(), payloadsCommand(), audit,
	}
}

func rebuildCommand() *cobra.Command {
	command := &cobra.Command{Use: "rebuild", Short: "Empty ClickHouse and refill it from the log, while decisions go on"}
	bar := cmdutil.NewProgressBar(command)
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, _ []string) (*api.Projection, error) {
		defer bar.Clear()
		return remit.Rebuild(ctx, bar.Callback("rebuilding"))
	}, func(out *cmdutil.Output, projection *api.Projection) {
		out.Linef("Rebuilt from %d commits.", projection.Position)
	})
}

func analystCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "analyst TENANT",
		Short: "Print a ClickHouse user and password that can read only one tenant",
		Long: `Print a user and password of the embedded ClickHouse that can read only one tenant's rows.
This reads the data folder, so run it on Remit's machine.`,
		Args: cobra.ExactArgs(1),
	}
	data := command.Flags().String("data", "", "the data `FOLDER` (default REMIT_DATA, or "+config.DefaultDataFolder+")")
	command.RunE = func(command *cobra.Command, args []string) error {
		if !ident.IsTenant(args[0]) {
			return errors.New("a tenant's id is lower-case words joined by hyphens")
		}
		user, password, err := app.TenantAnalyst(cmp.Or(*data, os.Getenv("REMIT_DATA"), config.DefaultDataFolder), args[0])
		if err != nil {
			return err
		}
		return cmdutil.Show(command, map[string]string{"user": user, "password": password}, func(out *cmdutil.Output) {
			out.Row("user", user)
			out.Row("password", password)
		})
	}
	return command
}
