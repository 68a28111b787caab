package server

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/internal/app"
	"github.com/remit-gateway/remit/internal/app/cluster"
	"github.com/remit-gateway/remit/internal/app/config"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

func clusterCommand() *cobra.Command {
	return cmdutil.Group("cluster", "Prepare to run each service in a process of its own", clusterInitCommand(), clusterSetupCommand())
}

func clusterInitCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "init FOLDER",
		Short: "Create a cluster's keys, certificates and passwords",
		Long: `Create a cluster's keys, certificates and passwords in FOLDER, with a subfolder for each service.

Run it again to renew the certificates. They are issued by the same authority, and the keys and passwords are kept.`,
		Args: cobra.ExactArgs(1),
	}
	hosts := command.Flags().StringSlice("host", nil,
		"another name or address for a certificate, as `PART=HOST`, such as gateway=remit.example.com or nats=10.0.0.5")
	command.RunE = func(command *cobra.Command, args []string) error {
		secrets, err := cluster.WriteSecrets(args[0], *hosts)
		if err != nil {
			return err
		}
		return cmdutil.Show(command, secrets, func(out *cmdutil.Output) {
			out.Row("root key", secrets.RootKeyFile)
			out.Row("authority", secrets.AuthorityFile)
			out.Row("renew by", secrets.ExpiresAt)
		})
	}
	return command
}

func clusterSetupCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "setup",
		Short: "Create the streams on a cluster's NATS servers",
		Long: `Create the streams on a cluster's NATS servers, which no service is allowed to do.
This needs all the keys, and is safe to run again.`,
		Args: cobra.NoArgs,
	}
	return cmdutil.WithSettings(command, func(ctx context.Context, settings *config.Settings, _ []string) error {
		return app.SetUpCluster(ctx, settings)
	})
}
