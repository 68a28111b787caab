package keys

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/internal/app"
	"github.com/remit-gateway/remit/internal/app/config"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
)

// keyFileEffects tells the operator what follows from replacing each file, and what else follows if the file's earlier
// keys are lost.
var keyFileEffects = map[string]struct{ always, ifLost string }{
	keyring.SigningFile: {
		always: "The next start retires every signing key, which voids earlier permits and tokens.",
	},
	keyring.CheckpointsFile: {
		always: "The next start hands the log over to the new key. Give `remit log key` to whoever verifies it.",
		ifLost: "The earlier key cannot vouch for the new one.",
	},
	keyring.PayloadsFile: {
		always: "New payloads are sealed under the new key.",
		ifLost: "Earlier ones cannot be read any more.",
	},
	keyring.DigestsFile: {
		always: "New digests are made with the new key.",
		ifLost: "A retry of an earlier call is refused, and needs a new intent_id.",
	},
}

func keyFileCommand() *cobra.Command {
	return cmdutil.Group("key-file", "Replace the keys that encrypt and sign what Remit stores", keyFileReplaceCommand())
}

func keyFileReplaceCommand() *cobra.Command {
	choices := strings.Join(keyring.Files(), ", ")
	command := &cobra.Command{
		Use:   "replace FILE...",
		Short: "Put a new key into key files, while Remit is stopped",
		Long: "Put a new key into any of " + choices + ". Remit must be stopped.\n" +
			"Each file keeps its earlier keys, so that what was stored under them can still be read.",
		ValidArgs: keyring.Files(),
		Args: func(_ *cobra.Command, names []string) error {
			isUnknown := func(name string) bool { return !slices.Contains(keyring.Files(), name) }
			if len(names) == 0 || slices.ContainsFunc(names, isUnknown) {
				return fmt.Errorf("name one or more of %s; to replace any other key file, delete it and restart", choices)
			}
			return nil
		},
	}
	lost := command.Flags().Bool("lost", false,
		"give up the files' earlier keys, because the files are damaged or missing and no copy is left")
	return cmdutil.WithSettings(command, func(ctx context.Context, settings *config.Settings, names []string) error {
		slices.Sort(names)
		names = slices.Compact(names)
		if err := app.ReplaceKeyFiles(ctx, settings, names, *lost); err != nil {
			return err
		}
		return cmdutil.Show(command, map[string]any{"replaced": names, "lost": *lost}, func(out *cmdutil.Output) {
			for _, name := range names {
				effects := keyFileEffects[name]
				if *lost && effects.ifLost != "" {
					out.Linef("Replaced %s. %s %s", name, effects.always, effects.ifLost)
				} else {
					out.Linef("Replaced %s. %s", name, effects.always)
				}
			}
			out.Linef("Start Remit, and make a new backup: earlier ones hold the earlier keys.")
		})
	})
}
