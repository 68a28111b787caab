package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/internal/app"
	"github.com/remit-gateway/remit/internal/app/cluster"
	"github.com/remit-gateway/remit/internal/app/config"
)

func clusterCommand() *cobra.Command {
	return group("cluster", "Prepare to run each service by itself", clusterInitCommand(), clusterSetupCommand())
}

func clusterInitCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "init FOLDER", Short: "Make a cluster's keys, certificates and passwords, in a folder for each service", Args: cobra.ExactArgs(1),
		Long: "Make a cluster's keys, certificates and passwords, in a folder for each service.\n\n" +
			"What is there is kept. Certificates are made anew, by the same authority, so running it again renews them.",
	}
	hosts := command.Flags().StringSlice("host", nil, "a further name or address of a part, such as gateway=remit.example.com or nats=10.0.0.5")
	command.RunE = func(command *cobra.Command, args []string) error {
		made, err := cluster.WriteSecrets(args[0], *hosts)
		if err != nil {
			return err
		}
		return show(command, made, func(out *output) {
			out.row("root key", made.RootKeyFile)
			out.row("authority", made.AuthorityFile)
			out.row("renew by", made.ExpiresAt)
		})
	}
	return command
}

func clusterSetupCommand() *cobra.Command {
	return withSettings(&cobra.Command{
		Use: "setup", Short: "Create the streams, which no service may; it needs all keys, and can be run again", Args: cobra.NoArgs,
	}, func(ctx context.Context, p *config.Settings, _ []string) (err error) {
		return app.SetUpCluster(ctx, p)
	})
}
