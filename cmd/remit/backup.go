package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/internal/backup"
)

// storeCommand makes a command that takes a file, and finds the log and the keys by the settings of `remit up`.
func storeCommand(use, short, long string, run func(*process, *cobra.Command, string) error) *cobra.Command {
	command := &cobra.Command{Use: use, Short: short, Long: short + ".\n\n" + long, Args: cobra.ExactArgs(1)}
	return withSettings(command, func(_ context.Context, p *process, args []string) error { return run(p, command, args[0]) })
}

func (p *process) keyPaths() backup.KeyPaths {
	return backup.KeyPaths{Folder: p.Keys, RootKey: p.RootKeyFile}
}

func backupCommand() *cobra.Command {
	return storeCommand("backup FILE", "Copy the log, the payloads and every key into a new file",
		"Remit may be running or stopped. With - for FILE, the backup goes to the standard output.", (*process).backup)
}

func restoreCommand() *cobra.Command {
	return storeCommand("restore FILE", "Fill an empty data folder, or a NATS server, from a backup",
		"The whole file is checked first. After a failure, run it again.", (*process).restore)
}

func (p *process) backup(command *cobra.Command, path string) (err error) {
	js, err := p.reachLog()
	if err != nil {
		return err
	}
	var summary backup.Summary
	write := func(to io.Writer) (err error) {
		summary, err = backup.Write(command.Context(), js, p.keyPaths(), to)
		return err
	}
	if path == "-" {
		err = write(command.OutOrStdout())
		command.SetOut(command.ErrOrStderr())
	} else {
		err = backup.WriteNew(path, write)
	}
	if err != nil {
		return fmt.Errorf("no backup was made: %w", err)
	}
	return show(command, summary, func(out *output) {
		out.linef("Backed up %d commits, with the root %s. The backup holds every key: keep it secret.", summary.Commits, summary.Root)
		if !summary.HasRootKey {
			out.linef("It lacks the root key, since there is no %s.", p.keyPaths().RootKey)
		}
	})
}

func (p *process) restore(command *cobra.Command, path string) error {
	if path == "-" {
		return errors.New("a backup is read twice, to check it and to restore it, so it must be a file")
	}
	file, err := backup.Open(command.Context(), path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := p.restoreFrom(command.Context(), file); err != nil {
		return err
	}
	summary := file.Summary()
	return show(command, summary, func(out *output) {
		out.linef("Restored and verified %d commits, with the root %s.", summary.Commits, summary.Root)
		out.linef("What was decided after %s is forgotten, including revocations, freezes and the use of spend tokens.", summary.TakenAt.Format(time.RFC3339))
	})
}

func (p *process) restoreFrom(ctx context.Context, file *backup.File) error {
	if err := file.CheckKeys(p.keyPaths()); err != nil { // before a store is made in the folder
		return err
	}
	if p.NATSURL == "" {
		if err := p.lockDataFolder(); err != nil {
			return err
		}
	}
	js, err := p.jetStream(p.connectNATS())
	if err != nil {
		return err
	}
	return file.Restore(ctx, backup.Target{JetStream: js, Replicas: p.NATSReplicas, Keys: p.keyPaths()})
}
