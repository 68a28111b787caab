package cmdutil

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/internal/app/config"
)

// SettingsHelp is the last paragraph of the help of every command that takes the server's settings.
const SettingsHelp = "\n\nEach setting can also be given as a variable (--nats-url is REMIT_NATS_URL), or in the --config file (nats_url)."

// WithSettings completes a command that takes the server's settings. It adds a flag for each setting, and calls run
// with their values. Add the command's own flags first, so that its help lists them first.
func WithSettings(command *cobra.Command, run func(ctx context.Context, settings *config.Settings, args []string) error) *cobra.Command {
	command.Long = cmp.Or(command.Long, command.Short+".") + SettingsHelp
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
