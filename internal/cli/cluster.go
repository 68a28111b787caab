package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/internal/app/cluster"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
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
	}, func(ctx context.Context, p *process, _ []string) (err error) {
		if p.waitsForNATS = true; p.NATSURL == "" {
			return errors.New("this needs the setting nats_url")
		}
		_, rootErr := keyring.Secret(p.RootKeyFile, ident.NewRootSecret)
		if _, err = keyring.OpenConsoleKey(p.Keys); cmp.Or(err, rootErr) != nil {
			return cmp.Or(err, rootErr)
		}
		if _, err = p.reachNATS(ctx, p.createStreams); err == nil {
			slog.Info("the streams are set up")
		}
		return err
	})
}

func (p *process) createStreams(ctx context.Context, conn *nats.Conn) error {
	js, err := jetstream.New(conn)
	if err := cmp.Or(err, p.openStreams(ctx, conn, cluster.Services())); err != nil {
		return err
	}
	_, err = (&mcpclient.Archive{JetStream: js, Replicas: p.NATSReplicas}).Open(ctx)
	return err
}
