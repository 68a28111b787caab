package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/app/cluster"
	"github.com/remit-gateway/remit/internal/app/recovery"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/eventlog/watermark"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/secrets/signing"
)

// openMarks opens the data folder's record of how far the streams have got.
func (p *process) openMarks(ctx context.Context) (err error) {
	if p.marks != nil {
		return nil
	}
	if err := os.MkdirAll(p.Data, 0o700); err != nil {
		return err
	}
	if p.revocations, err = watermark.OpenRevocations(p.Data); err != nil {
		return err
	}
	if p.marks, err = watermark.Open(p.Data); err != nil {
		return fmt.Errorf("open the record of how far the log has got: %w", err)
	}
	p.onClose(func() { _ = p.marks.Close() })
	p.background(ctx, p.marks.KeepSynced)
	return nil
}

// vaults returns those that the process has opened.
func (p *process) vaults() (all []*payloads.Vault) {
	if p.platform.Payloads != nil {
		all = p.platform.Payloads.Vaults()
	}
	if p.signingKeys != nil {
		all = append(all, p.signingKeys)
	}
	return all
}

// checkNothingLost refuses streams that have less than this process has seen of them.
func (p *process) checkNothingLost(ctx context.Context) error {
	if err := p.openMarks(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*clusterPatience)
	defer cancel()
	p.platform.Log.KeepMarks(p.marks, p.revocations)
	for _, vault := range p.vaults() {
		vault.KeepMarks(p.marks, p.platform.Log.Alone)
	}
	return backoff.Retry(func() error {
		err := p.checkStreams(ctx)
		if p.platform.Log.Alone || isLoss(err) { // outside servers may be electing a leader
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(backoff.NewExponentialBackOff(backoff.WithMaxInterval(time.Second), backoff.WithMaxElapsedTime(clusterPatience)), ctx))
}

func (p *process) checkStreams(ctx context.Context) error {
	if err := p.platform.Log.CheckRecent(ctx); err != nil {
		return err
	}
	for _, vault := range p.vaults() {
		if err := vault.CheckWhole(ctx); err != nil {
			return err
		}
	}
	return nil
}

func isLoss(err error) bool {
	_, logLost := errors.AsType[*events.Damage](err)
	_, vaultLost := errors.AsType[*payloads.Loss](err)
	return logLost || vaultLost
}

// withWayOn adds to an error about a loss what an operator can do.
func (p *process) withWayOn(err error) error {
	if !isLoss(err) {
		return err
	}
	recoverIt := "`remit recover`"
	if p.only != "" {
		recoverIt = "`remit recover --force`, with every service stopped,"
	}
	return fmt.Errorf("%w. Remit does not go on as if nothing were lost: run %s to go on from what is left, or move nats/ out of the data folder and run `remit restore` with a backup", err, recoverIt)
}

func recoverCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "recover", Short: "Go on with a log that has lost something, with everything frozen and every key suspended", Args: cobra.NoArgs,
		Long: "Go on with a log that has lost something. Remit must be stopped.\n\n" +
			"The log is kept as far as it verifies, and the loss is recorded in it. Everything is then frozen, earlier tokens, grants\n" +
			"and permits are void, and each key is suspended until `remit key confirm`. After a failure, run it again.",
	}
	force := command.Flags().Bool("force", false, "record a loss although none shows from this data folder")
	return withSettings(command, func(ctx context.Context, p *process, _ []string) error {
		report, err := p.recoverLog(ctx, *force)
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

func (p *process) recoverLog(ctx context.Context, force bool) (recovery.Report, error) {
	if _, err := os.Stat(p.Keys); err != nil {
		return recovery.Report{}, fmt.Errorf("there are no keys to recover with (%w); give the settings that Remit runs with", err)
	}
	if err := p.openDataFolder(); err != nil {
		return recovery.Report{}, err
	}
	js, err := p.jetStream(p.connectNATS())
	if err != nil {
		return recovery.Report{}, err
	}
	if err := p.openMarks(ctx); err != nil {
		return recovery.Report{}, err
	}
	report, err := recovery.Recover(ctx, recovery.Site{
		JetStream: js, Folder: p.Data, Marks: p.marks, Revocations: p.revocations,
		OpenLog: func(ctx context.Context) (*journal.Journal, error) { return p.openLog(ctx, js) },
		OpenVaults: func(ctx context.Context) ([]*payloads.Vault, error) {
			err := p.openVaults(ctx, js, cluster.Services())
			return p.vaults(), err
		},
	}, force)
	if err == nil {
		err = os.RemoveAll(filepath.Join(p.Data, "snapshots")) // they may rest on what is lost
	}
	return report, err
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
