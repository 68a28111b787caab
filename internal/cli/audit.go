package cli

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/internal/app"
	"github.com/remit-gateway/remit/internal/domain/ident"
)

func auditCommand() *cobra.Command {
	return group("audit", "Rebuild ClickHouse, and let a tenant's analysts in", auditRebuildCommand(), auditAnalystCommand())
}

func auditRebuildCommand() *cobra.Command {
	command := &cobra.Command{Use: "rebuild", Short: "Empty ClickHouse and fill it from the log, while decisions go on"}
	bar := newProgressBar(command)
	return remote(command, func(ctx context.Context, remit *client.Client, _ []string) (*api.Projection, error) {
		defer bar.clear()
		return remit.Rebuild(ctx, bar.counting("rebuilding"))
	}, func(out *output, projection *api.Projection) {
		out.linef("Rebuilt from %d commits.", projection.Position)
	})
}

func auditAnalystCommand() *cobra.Command {
	command := &cobra.Command{Use: "analyst TENANT", Short: "Print the user of the embedded ClickHouse who sees only one tenant; run it where Remit runs", Args: cobra.ExactArgs(1)}
	data := command.Flags().String("data", "", "the data folder; the default is REMIT_DATA, or remit-data")
	command.RunE = func(command *cobra.Command, args []string) error {
		if !ident.IsTenant(args[0]) {
			return errors.New("a tenant's id is lower-case words joined by hyphens")
		}
		user, password, err := app.TenantAnalyst(cmp.Or(*data, os.Getenv("REMIT_DATA"), "remit-data"), args[0])
		if err != nil {
			return err
		}
		return show(command, map[string]string{"user": user, "password": password}, func(out *output) {
			out.row("user", user)
			out.row("password", password)
		})
	}
	return command
}
