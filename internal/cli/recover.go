package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/internal/app"
	"github.com/remit-gateway/remit/internal/app/config"
	"github.com/remit-gateway/remit/internal/app/recovery"
	"github.com/remit-gateway/remit/internal/secrets/signing"
)

func recoverCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "recover", Short: "Go on with a log that has lost something, with everything frozen and every key suspended", Args: cobra.NoArgs,
		Long: "Go on with a log that has lost something. Remit must be stopped.\n\n" +
			"The log is kept as far as it verifies, and the loss is recorded in it. Everything is then frozen, earlier tokens, grants\n" +
			"and permits are void, and each key is suspended until `remit key confirm`. After a failure, run it again.",
	}
	force := command.Flags().Bool("force", false, "record a loss although none shows from this data folder")
	return withSettings(command, func(ctx context.Context, p *config.Settings, _ []string) error {
		report, err := app.Recover(ctx, p, *force)
		if errors.Is(err, recovery.ErrNothingLost) {
			return fmt.Errorf("%w; if you know of one, such as from a service's message or an old copy of the disk, add --force", err)
		} else if err != nil {
			return err
		}
		return show(command, report, func(out *output) {
			if !report.LogIsWhole {
				out.linef("The log is kept up to position %d, of at least %d. The loss is recorded in it.", report.Kept, report.Reached)
			}
			printRecovery(out, &report)
		})
	})
}

func printRecovery(out *output, report *recovery.Report) {
	if report.Streams != nil {
		out.linef("Entries of %s are lost, and read as erased from now on. That is recorded in the log.", strings.Join(report.Streams, " and "))
	}
	if signing.RetiresKeys(report.LogIsWhole, report.Streams) {
		out.linef("Every signing key is retired, and the next start makes a new one. Give the new JWKS to tools that do not fetch it.")
	}
	if report.LogIsWhole {
		out.linef("The log itself is whole, so nothing is frozen.")
		return
	}
	if report.SetAside != "" {
		out.linef("Later commits that could still be read are in %s.", report.SetAside)
	}
	if report.Revoked != nil {
		out.linef("Revoked again: %s.", strings.Join(report.Revoked, ", "))
	} else {
		out.linef("No lost revocation was found. If a key was revoked in the time that is lost, revoke it again before you confirm the others.")
	}
	if report.RootRevoked {
		out.linef("That includes the root key. Delete its file, admin.key, and the next start makes a new one.")
	}
	out.linef("Everything is frozen. Earlier tokens, grants and permits are void, and %d keys are suspended. Start Remit, and then:", report.Suspended)
	out.linef("  1. Repeat the revocations, freezes, policies and erasures that were lost, and import the statements since then.")
	out.linef("     If ClickHouse had seen them, they will be in lost-events/ in the data folder.")
	out.linef("  2. remit key confirm KEY_ID...   (or --all)")
	out.linef("  3. remit unfreeze %s", report.FreezeID)
}
