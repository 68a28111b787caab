package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/remit-gateway/remit/internal/app/backup"
	"github.com/remit-gateway/remit/internal/app/recovery"
	"github.com/remit-gateway/remit/internal/eventlog/durable"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/eventlog/watermark"
)

// storeCommand makes a command that takes a file, and finds the log and the keys by the settings of `remit up`.
func storeCommand(use, short, long string, run func(*process, *cobra.Command, string) error) *cobra.Command {
	command := &cobra.Command{Use: use, Short: short, Long: short + ".\n\n" + long, Args: cobra.ExactArgs(1)}
	return withSettings(command, func(_ context.Context, p *process, args []string) error { return run(p, command, args[0]) })
}

// listFlag returns the values as they were given. GetStringArray drops an empty one, so an unset variable would turn encryption off.
func listFlag(command *cobra.Command, name string) []string {
	list, _ := command.Flags().Lookup(name).Value.(pflag.SliceValue)
	return list.GetSlice()
}

func (p *process) keyPaths() backup.KeyPaths {
	return backup.KeyPaths{Folder: p.Keys, RootKey: p.RootKeyFile}
}

func backupCommand() *cobra.Command {
	command := storeCommand("backup FILE", "Copy the log, the payloads and every key into a new file",
		"Remit may be running or stopped. With - for FILE, the backup goes to the standard output.", (*process).backup)
	command.Flags().StringArray("recipient", nil, "encrypt with age, to this public `KEY` of age or SSH; may be repeated")
	return command
}

// restoreOptions say what is known of the time after a backup.
type restoreOptions struct {
	nothingLost bool
	oldData     string
}

func restoreCommand() *cobra.Command {
	var options restoreOptions
	command := storeCommand("restore FILE", "Fill an empty data folder, or a NATS server, from a backup",
		"The whole file is checked first. What came after the backup is recorded as lost: everything is then frozen, earlier tokens,\n"+
			"grants and permits are void, and each key is suspended until `remit key confirm`. After a failure, run it again.",
		func(p *process, command *cobra.Command, path string) error { return p.restore(command, path, options) })
	command.Flags().BoolVar(&options.nothingLost, "nothing-lost", false, "for a planned move: the backup was made after Remit had stopped for good")
	command.Flags().StringVar(&options.oldData, "old-data", "", "what is left of the old data `FOLDER`, whose revocations are applied again")
	command.Flags().StringArray("identity", nil, "a `FILE` with the private key that an encrypted backup needs; may be repeated")
	return command
}

func (p *process) backup(command *cobra.Command, path string) (err error) {
	recipients, err := backup.ParseRecipients(listFlag(command, "recipient"))
	if err != nil {
		return err
	}
	js, err := p.reachLog()
	if err != nil {
		return err
	}
	if err := p.checkBeforeBackup(command.Context(), js); err != nil {
		return fmt.Errorf("no backup was made: %w", err)
	}
	var summary backup.Summary
	write := func(to io.Writer) error {
		return backup.Encrypt(to, recipients, func(to io.Writer) (err error) {
			summary, err = backup.Write(command.Context(), js, p.keyPaths(), to)
			return err
		})
	}
	if path == "-" {
		err = write(command.OutOrStdout())
		command.SetOut(command.ErrOrStderr())
	} else {
		err = durable.WriteNew(path, write)
	}
	if err != nil {
		return fmt.Errorf("no backup was made: %w", err)
	}
	return show(command, summary, func(out *output) {
		care := "The backup holds every key: keep it secret, or encrypt it with --recipient."
		if len(recipients) > 0 {
			care = "It is encrypted, and a restore needs --identity."
		}
		out.linef("Backed up %d commits, with the root %s. %s", summary.Commits, summary.Root, care)
		if !summary.HasRootKey {
			out.linef("It lacks the root key, since there is no %s.", p.keyPaths().RootKey)
		}
	})
}

// checkBeforeBackup refuses a log that has lost something, since its backup would look whole. A running Remit has checked its own.
func (p *process) checkBeforeBackup(ctx context.Context, js jetstream.JetStream) error {
	if p.room == nil { // no embedded server was started here
		return nil
	}
	log, err := journal.Find(ctx, js, nil)
	if errors.Is(err, journal.ErrMissing) {
		return nil // the backup says so
	}
	if err := cmp.Or(err, recovery.CheckFinished(p.Data), p.openMarks(ctx)); err != nil {
		return err
	}
	log.KeepMarks(p.marks, p.revocations)
	return log.CheckRecent(ctx)
}

func (p *process) restore(command *cobra.Command, path string, options restoreOptions) error {
	if path == "-" {
		return errors.New("a backup is read twice, to check it and to restore it, so it must be a file")
	}
	identities, err := backup.ReadIdentities(listFlag(command, "identity"))
	if err != nil {
		return err
	}
	file, err := backup.Open(command.Context(), path, identities...)
	if err != nil {
		return err
	}
	defer file.Close()
	report, err := p.restoreFrom(command.Context(), file, options)
	if err != nil {
		return err
	}
	summary := file.Summary()
	return show(command, struct {
		backup.Summary
		Loss *recovery.Report `json:"loss,omitzero"`
	}{summary, report}, func(out *output) {
		out.linef("Restored and verified %d commits, with the root %s.", summary.Commits, summary.Root)
		if report != nil {
			out.linef("What was decided after %s is forgotten. That is recorded in the log.", summary.TakenAt.Format(time.RFC3339))
			printRecovery(out, report)
		}
	})
}

func (p *process) restoreFrom(ctx context.Context, file *backup.File, options restoreOptions) (*recovery.Report, error) {
	if err := file.CheckKeys(p.keyPaths()); err != nil { // before a store is made in the folder
		return nil, err
	}
	target := backup.Target{Replicas: p.NATSReplicas, Keys: p.keyPaths(), NothingLost: options.nothingLost}
	if err := learnOfLoss(&target, p.Data); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if options.oldData != "" {
		if err := learnOfLoss(&target, options.oldData); err != nil {
			return nil, fmt.Errorf("--old-data names no data folder with a record of its log: %w", err)
		}
	}
	if p.NATSURL == "" {
		if err := p.lockDataFolder(); err != nil {
			return nil, err
		}
	}
	js, err := p.jetStream(p.connectNATS())
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(p.Data, watermark.FileName)); err == nil {
		if err := p.openMarks(ctx); err != nil {
			return nil, err
		}
	}
	target.JetStream, target.Marks = js, p.marks
	return file.Restore(ctx, target)
}

// learnOfLoss adds to a target what a data folder knows of its log. It fails with fs.ErrNotExist if the folder knows nothing.
func learnOfLoss(target *backup.Target, folder string) error {
	revocations, err := watermark.ReadRevocations(folder)
	if err != nil {
		return err
	}
	reached, err := watermark.ReadReached(folder)
	target.Reached, target.Revocations = max(target.Reached, reached), append(target.Revocations, revocations...)
	if errors.Is(err, fs.ErrNotExist) && revocations != nil {
		return nil
	}
	return err
}
