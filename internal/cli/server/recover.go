package server

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/internal/app"
	"github.com/remit-gateway/remit/internal/app/config"
	"github.com/remit-gateway/remit/internal/app/recovery"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/secrets/signing"
)

func recoverCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "recover",
		Short: "Let Remit start again on a log that has lost commits",
		Long: `Let Remit start again on a log that has lost commits. Remit must be stopped.

The log is kept as far as it verifies, and the loss is recorded in it. Everything is then frozen; earlier tokens, grants
and permits are void; and each key is suspended until "remit key confirm". If the recovery fails, run it again.`,
		Args: cobra.NoArgs,
	}
	force := command.Flags().Bool("force", false, "record a loss even if this data folder shows none")
	return cmdutil.WithSettings(command, func(ctx context.Context, settings *config.Settings, _ []string) error {
		report, err := app.Recover(ctx, settings, *force)
		if errors.Is(err, recovery.ErrNothingLost) {
			return fmt.Errorf("%w; if you know of one, such as from a service's message or an old copy of the disk, add --force", err)
		}
		if err != nil {
			return err
		}
		return cmdutil.Show(command, report, func(out *cmdutil.Output) {
			if !report.LogIsWhole {
				out.Linef("The log is kept up to position %d, of at least %d. The loss is recorded in it.", report.Kept, report.Reached)
			}
			printRecovery(out, &report)
		})
	})
}

// printRecovery tells the operator what a recovery or a restore has done about a loss, and what is left to do.
func printRecovery(out *cmdutil.Output, report *recovery.Report) {
	if report.Streams != nil {
		out.Linef("Entries of %s are lost, and read as erased from now on. That is recorded in the log.",
			strings.Join(report.Streams, " and "))
	}
	if signing.RetiresKeys(report.LogIsWhole, report.Streams) {
		out.Linef("Every signing key is retired, and the next start makes a new one. Give the new JWKS to tools that do not fetch it.")
	}
	if report.LogIsWhole {
		out.Linef("The log itself is intact, so nothing is frozen.")
		return
	}
	if report.SetAside != "" {
		out.Linef("Later commits that could still be read are in %s.", report.SetAside)
	}
	if report.Revoked != nil {
		out.Linef("Revoked again: %s.", strings.Join(report.Revoked, ", "))
	} else {
		out.Linef("No lost revocation was found. " +
			"If a key was revoked in the time that is lost, revoke it again before you confirm the others.")
	}
	if report.RootRevoked {
		out.Linef("That includes the root key. Delete its file, admin.key, and the next start makes a new one.")
	}
	out.Linef("Everything is frozen. Earlier tokens, grants and permits are void, and %d keys are suspended. Start Remit, and then:",
		report.Suspended)
	out.Linef("  1. Repeat the revocations, freezes, policies and erasures that were lost, and import the statements since then.")
	out.Linef("     If ClickHouse had seen them, they will be in lost-events/ in the data folder.")
	out.Linef("  2. remit key confirm KEY_ID...   (or --all)")
	out.Linef("  3. remit unfreeze %s", report.FreezeID)
}
