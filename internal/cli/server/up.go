package server

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/app"
	"github.com/remit-gateway/remit/internal/app/cluster"
	"github.com/remit-gateway/remit/internal/app/config"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

func upCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "up",
		Short: "Run Remit: every service, NATS and ClickHouse",
		Long: `Run every service in one process, with an embedded NATS server and ClickHouse unless the settings name external ones.
The first start creates the data folder and the root key. Ctrl-C stops it.`,
		Args: cobra.NoArgs,
	}
	return cmdutil.WithSettings(command, func(ctx context.Context, settings *config.Settings, _ []string) error {
		return app.Up(ctx, settings)
	})
}

func serveCommand() *cobra.Command {
	var names []string
	for _, name := range cluster.Services() {
		names = append(names, string(name))
	}
	choices := strings.Join(slices.Sorted(slices.Values(names)), ", ")
	command := &cobra.Command{
		Use:   "serve SERVICE",
		Short: "Run one service of a cluster",
		Long: "Run one service, against external NATS and ClickHouse servers. The services are:\n" + choices + ".\n\n" +
			"A second instance of a service is a standby, and takes over by itself. Gateways and consoles all serve at once.",
		ValidArgs: names,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || !slices.Contains(names, args[0]) {
				return fmt.Errorf("name one service: %s", choices)
			}
			return nil
		},
	}
	return cmdutil.WithSettings(command, func(ctx context.Context, settings *config.Settings, args []string) error {
		return app.Serve(ctx, settings, events.Service(args[0]))
	})
}
