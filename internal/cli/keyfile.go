package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/internal/app"
	"github.com/remit-gateway/remit/internal/app/config"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
)

// keyFileEffect is what follows from replacing a file, and what further follows if its earlier keys are lost.
type keyFileEffect struct{ always, ifLost string }

var keyFileEffects = map[string]keyFileEffect{
	keyring.SigningFile:     {always: "The next start retires every signing key, which voids earlier permits and tokens."},
	keyring.CheckpointsFile: {"The next start hands the log over to the new key. Give `remit log key` to whoever verifies it.", "The earlier key cannot vouch for the new one."},
	keyring.PayloadsFile:    {"New payloads are sealed under the new key.", "Earlier ones cannot be read any more."},
	keyring.DigestsFile:     {"New digests are made with the new key.", "A retry of an earlier call is refused, and needs a new intent_id."},
}

func keyFileCommand() *cobra.Command {
	choices := strings.Join(keyring.Files(), ", ")
	replace := &cobra.Command{
		Use: "replace FILE...", Short: "Put a new key into files of the keys folder, while Remit is stopped", ValidArgs: keyring.Files(),
		Long: "Put a new key into any of " + choices + ", while Remit is stopped.\nEach file keeps its earlier keys, to read what they have sealed.",
		Args: func(_ *cobra.Command, names []string) error {
			if len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(keyring.Files(), name) }) {
				return fmt.Errorf("name one or more of %s; to replace any other key file, delete it and restart", choices)
			}
			return nil
		},
	}
	lost := replace.Flags().Bool("lost", false, "the files are damaged or missing, and no copy is left: give up their earlier keys")
	return group("key-file", "Replace the keys that seal and sign what Remit stores", withSettings(replace, func(ctx context.Context, p *config.Settings, names []string) error {
		names = slices.Compact(slices.Sorted(slices.Values(names)))
		if err := app.ReplaceKeyFiles(ctx, p, names, *lost); err != nil {
			return err
		}
		return show(replace, map[string]any{"replaced": names, "lost": *lost}, func(out *output) {
			for _, name := range names {
				effect := keyFileEffects[name].always
				if *lost {
					effect = strings.TrimSpace(effect + " " + keyFileEffects[name].ifLost)
				}
				out.linef("Replaced %s. %s", name, effect)
			}
			out.linef("Start Remit, and make a new backup: earlier ones hold the earlier keys.")
		})
	}))
}
