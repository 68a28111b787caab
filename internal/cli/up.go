package cli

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
)

func upCommand() *cobra.Command {
	return withSettings(&cobra.Command{Use: "up", Short: "Run Remit: every service, NATS and ClickHouse", Args: cobra.NoArgs},
		func(ctx context.Context, p *config.Settings, _ []string) error {
			return app.Up(ctx, p)
		})
}

func serveCommand() *cobra.Command {
	var names []string
	for _, name := range cluster.Services() {
		names = append(names, string(name))
	}
	choices := strings.Join(slices.Sorted(slices.Values(names)), ", ")
	return withSettings(&cobra.Command{
		Use: "serve SERVICE", Short: "Run one service against outside NATS and ClickHouse", ValidArgs: names,
		Long: "Run one of " + choices + ".\nA second instance stands by and takes over by itself; gateways and consoles all serve at once.",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || !slices.Contains(names, args[0]) {
				return fmt.Errorf("name one service: %s", choices)
			}
			return nil
		},
	}, func(ctx context.Context, p *config.Settings, args []string) (err error) {
		return app.Serve(ctx, p, events.Service(args[0]))
	})
}
