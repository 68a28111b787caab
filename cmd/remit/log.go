package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"golang.org/x/mod/sumdb/note"

	"github.com/remit-gateway/remit/events"
)

func logCommand() *cobra.Command {
	return group("log", "Export and verify the log", logExportCommand(), logVerifyCommand(), logKeyCommand())
}

func openLog(ctx context.Context) (io.ReadCloser, error) {
	remit, err := connect()
	if err != nil {
		return nil, err
	}
	return remit.ExportLog(ctx)
}

func logExportCommand() *cobra.Command {
	return &cobra.Command{
		Use: "export", Short: "Print the log as JSON Lines, a commit a line, ending with a signed checkpoint", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			export, err := openLog(command.Context())
			if err != nil {
				return err
			}
			defer export.Close()
			if _, err := io.Copy(command.OutOrStdout(), export); err != nil {
				return fmt.Errorf("the export is not whole: %w", err)
			}
			return nil
		},
	}
}

func logKeyCommand() *cobra.Command {
	return &cobra.Command{
		Use: "key", Short: "Print the public key that the log is signed with", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			key, err := anonymous().LogKey(command.Context())
			if err != nil {
				return err
			}
			return show(command, key, func(out *output) { out.linef("%s", key.VerifierKey) })
		},
	}
}

func logVerifyCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "verify [FILE]", Short: "Check the live log, or an export; a failure names the first bad position", Args: cobra.MaximumNArgs(1),
	}
	pinned := keyFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		var export io.ReadCloser
		var err error
		if len(args) == 0 {
			export, err = openLog(command.Context())
		} else {
			export, err = openInput(command, args[0])
		}
		if err != nil {
			return err
		}
		defer export.Close()
		trusted, err := trustedKey(command, *pinned)
		if err != nil {
			return err
		}
		verified, err := events.VerifyExport(export, trusted)
		if err != nil {
			return err
		}
		return show(command, verified, func(out *output) {
			out.linef("The log is intact: %d commits and %d events, with the root %s, signed by %s.",
				verified.Commits, verified.Events, verified.Root, verified.VerifierKey)
		})
	}
	return command
}

func keyFlag(command *cobra.Command) *string {
	return command.Flags().String("key", "", "the public key that it must be signed with, as remit log key prints it; the default is the server's")
}

// trustedKey returns the key that was given, or else the server's. With neither, it warns and returns "".
func trustedKey(command *cobra.Command, pinned string) (string, error) {
	if pinned != "" {
		if _, err := note.NewVerifier(pinned); err != nil {
			return "", errors.New("--key must be the line that `remit log key` prints")
		}
		return pinned, nil
	}
	key, err := anonymous().LogKey(command.Context())
	if err != nil {
		command.PrintErrln("warning: no Remit answers, so the export is checked against the key that it names itself, " +
			"which a forger could choose; give the real one with --key")
		return "", nil //nolint:nilerr // an export is made to be checked offline
	}
	return key.VerifierKey, nil
}
