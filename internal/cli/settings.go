package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/internal/app/config"
)

func withSettings(command *cobra.Command, run func(context.Context, *config.Settings, []string) error) *cobra.Command {
	command.Long = cmp.Or(command.Long, command.Short+".") + "\n\nEach flag is also a variable (--nats-url is REMIT_NATS_URL) and a key of the settings file (nats_url)."
	config.AddFlags(command.Flags())
	command.RunE = func(command *cobra.Command, args []string) error {
		settings, err := config.Load(command.Flags())
		if err != nil {
			return err
		}
		return run(command.Context(), settings, args)
	}
	return command
}
