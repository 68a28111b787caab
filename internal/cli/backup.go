package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/remit-gateway/remit/internal/app"
	"github.com/remit-gateway/remit/internal/app/config"
)

// storeCommand makes a command that takes a file, and finds the log and the keys by the settings of `remit up`.
func storeCommand(use, short, long string, run func(*config.Settings, *cobra.Command, string) error) *cobra.Command {
	command := &cobra.Command{Use: use, Short: short, Long: short + ".\n\n" + long, Args: cobra.ExactArgs(1)}
	return withSettings(command, func(_ context.Context, p *config.Settings, args []string) error { return run(p, command, args[0]) })
}

// listFlag returns the values as they were given. GetStringArray drops an empty one, so an unset variable would turn encryption off.
func listFlag(command *cobra.Command, name string) []string {
	list, _ := command.Flags().Lookup(name).Value.(pflag.SliceValue)
	return list.GetSlice()
}

func backupCommand() *cobra.Command {
	command := storeCommand("backup FILE", "Copy the log, the payloads and every key into a new file",
		"Remit may be running or stopped. With - for FILE, the backup goes to the standard output.", runBackup)
	command.Flags().StringArray("recipient", nil, "encrypt with age, to this public `KEY` of age or SSH; may be repeated")
	return command
}

func restoreCommand() *cobra.Command {
	var options app.RestoreOptions
	command := storeCommand("restore FILE", "Fill an empty data folder, or a NATS server, from a backup",
		"The whole file is checked first. What came after the backup is recorded as lost: everything is then frozen, earlier tokens,\n"+
			"grants and permits are void, and each key is suspended until `remit key confirm`. After a failure, run it again.",
		func(p *config.Settings, command *cobra.Command, path string) error {
			return runRestore(p, command, path, options)
		})
	command.Flags().BoolVar(&options.NothingLost, "nothing-lost", false, "for a planned move: the backup was made after Remit had stopped for good")
	command.Flags().StringVar(&options.OldDataFolder, "old-data", "", "what is left of the old data `FOLDER`, whose revocations are applied again")
	command.Flags().StringArray("identity", nil, "a `FILE` with the private key that an encrypted backup needs; may be repeated")
	return command
}

func runBackup(p *config.Settings, command *cobra.Command, path string) error {
	options := app.BackupOptions{Path: path, Recipients: listFlag(command, "recipient")}
	if path == "-" {
		options.Stream = command.OutOrStdout()
		command.SetOut(command.ErrOrStderr())
	}
	summary, err := app.Backup(command.Context(), p, options)
	if err != nil {
		return err
	}
	return show(command, summary, func(out *output) {
		care := "The backup holds every key: keep it secret, or encrypt it with --recipient."
		if len(options.Recipients) > 0 {
			care = "It is encrypted, and a restore needs --identity."
		}
		out.linef("Backed up %d commits, with the root %s. %s", summary.Commits, summary.Root, care)
		if !summary.HasRootKey {
			out.linef("It lacks the root key, since there is no %s.", p.RootKeyFile)
		}
	})
}

func runRestore(p *config.Settings, command *cobra.Command, path string, options app.RestoreOptions) error {
	if path == "-" {
		return errors.New("a backup is read twice, to check it and to restore it, so it must be a file")
	}
	options.Path = path
	options.IdentityFiles = listFlag(command, "identity")
	summary, err := app.Restore(command.Context(), p, options)
	if err != nil {
		return err
	}
	report := summary.Loss
	return show(command, summary, func(out *output) {
		out.linef("Restored and verified %d commits, with the root %s.", summary.Commits, summary.Root)
		if report != nil {
			out.linef("What was decided after %s is forgotten. That is recorded in the log.", summary.TakenAt.Format(time.RFC3339))
			printRecovery(out, report)
		}
	})
}
