package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/cluster"
)

func upCommand() *cobra.Command {
	return withSettings(&cobra.Command{Use: "up", Short: "Run Remit: every service, NATS and ClickHouse", Args: cobra.NoArgs},
		func(ctx context.Context, p *process, _ []string) error {
			if err := p.openDataFolder(); err != nil {
				return err
			}
			return p.run(ctx, cluster.Services())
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
	}, func(ctx context.Context, p *process, args []string) (err error) {
		if p.only, p.waitsForNATS = events.Service(args[0]), true; p.only == cluster.Console && p.GatewayURL == "" {
			return errors.New("a console by itself needs the setting gateway_url")
		} else if p.only != cluster.Console && p.NATSURL == "" {
			return errors.New("a service by itself needs the setting nats_url")
		}
		if err := p.readOwnKeys(); err != nil {
			return err
		}
		return p.run(ctx, []events.Service{p.only})
	})
}
