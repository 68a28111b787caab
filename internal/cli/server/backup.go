package server

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/internal/app"
	"github.com/remit-gateway/remit/internal/app/config"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

func backupCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the log, the payloads and every key into a new file",
		Long: `Copy the log, the payloads and every key into a new file, or to standard output if FILE is "-".
Remit may be running or stopped.`,
		Args: cobra.ExactArgs(1),
	}
	var options app.BackupOptions
	// A string array keeps an empty value, which is then refused. An unset shell variable thus cannot turn encryption off.
	command.Flags().StringArrayVar(&options.Recipients, "recipient", nil,
		"encrypt the backup to this age or SSH public `KEY`; may be repeated")
	return cmdutil.WithSettings(command, func(ctx context.Context, settings *config.Settings, args []string) error {
		if args[0] == "-" {
			options.Stream = command.OutOrStdout()
			command.SetOut(command.ErrOrStderr()) // keeps the summary out of the backup
		} else {
			options.Path = args[0]
		}
		summary, err := app.Backup(ctx, settings, options)
		if err != nil {
			return err
		}
		return cmdutil.Show(command, summary, func(out *cmdutil.Output) {
			advice := "The backup holds every key: keep it secret, or encrypt it with --recipient."
			if len(options.Recipients) > 0 {
				advice = "It is encrypted, and a restore needs --identity."
			}
			out.Linef("Backed up %d commits, with the root %s. %s", summary.Commits, summary.Root, advice)
			if !summary.HasRootKey {
				out.Linef("It lacks the root key, since there is no %s.", settings.RootKeyFile)
			}
		})
	})
}

func restoreCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill an empty data folder, or a NATS server, from a backup",
		Long: `Fill an empty data folder, or a NATS server, from a backup. The whole file is checked first.

Whatever was decided after the backup is recorded as lost. Everything is then frozen; earlier tokens, grants and permits
are void; and each key is suspended until "remit key confirm". If the restore fails, run it again.`,
		Args: cobra.ExactArgs(1),
	}
	var options app.RestoreOptions
	flags := command.Flags()
	flags.BoolVar(&options.NothingLost, "nothing-lost", false,
		"record no loss, for a planned move: Remit was stopped for good before the backup")
	flags.StringVar(&options.OldDataFolder, "old-data", "", "what is left of the old data `FOLDER`; its revocations are applied again")
	flags.StringArrayVar(&options.IdentityFiles, "identity", nil, "`FILE` with a private key that decrypts the backup; may be repeated")
	return cmdutil.WithSettings(command, func(ctx context.Context, settings *config.Settings, args []string) error {
		if args[0] == "-" {
			return errors.New("a backup is read twice, to check it and to restore it, so it must be a file")
		}
		options.Path = args[0]
		restored, err := app.Restore(ctx, settings, options)
		if err != nil {
			return err
		}
		return cmdutil.Show(command, restored, func(out *cmdutil.Output) {
			out.Linef("Restored and verified %d commits, with the root %s.", restored.Commits, restored.Root)
			if restored.Loss != nil {
				out.Linef("What was decided after %s is forgotten. That is recorded in the log.", restored.TakenAt.Format(time.RFC3339))
				printRecovery(out, restored.Loss)
			}
		})
	})
}
