package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/mod/sumdb/note"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/events"
)

func logCommand() *cobra.Command {
	return group("log", "Export and verify the log", logExportCommand(), logCheckpointCommand(), logVerifyCommand(), logKeyCommand())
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

func logCheckpointCommand() *cobra.Command {
	return remote(&cobra.Command{Use: "checkpoint", Short: "Print a signed checkpoint of all that has happened, to keep elsewhere"},
		func(ctx context.Context, remit *client.Client, _ []string) (*api.Checkpoint, error) {
			return remit.Checkpoint(ctx)
		},
		func(out *output, checkpoint *api.Checkpoint) {
			for line := range strings.Lines(checkpoint.Note) {
				out.linef("%s", strings.TrimSuffix(line, "\n"))
			}
		})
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
	files := command.Flags().StringArray("checkpoint", nil, "a `FILE` of checkpoints from remit log checkpoint, all of which the log must hold; may be repeated")
	command.RunE = func(command *cobra.Command, args []string) error {
		// They are read first, so that none is newer than the live log's export.
		kept, err := readCheckpoints(command, *files)
		if err != nil {
			return err
		}
		var export io.ReadCloser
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
		verified, err := events.VerifyExportAgainst(export, trusted.VerifierKey, kept)
		if errors.Is(err, events.ErrOtherKey) && slices.Contains(trusted.EarlierKeys, verified.VerifierKey) {
			err = confirmInLog(command.Context(), trusted, verified.Checkpoint, "the export's end")
		}
		if err != nil {
			return err
		}
		return show(command, verified, func(out *output) {
			out.linef("The log is intact: %d commits and %d events, with the root %s, signed by %s.",
				verified.Commits, verified.Events, verified.Root, verified.VerifierKey)
			noteReplacedKey(out, trusted, verified.VerifierKey)
			for _, loss := range verified.Losses {
				out.linef("It records that what came after position %d was lost (%s), and goes on from there.", loss.Kept, loss.Cause)
			}
			if len(kept) > 0 {
				out.linef("It holds all that was signed in the checkpoints given (%d).", len(kept))
			}
		})
	}
	return command
}

func readCheckpoints(command *cobra.Command, paths []string) (kept []events.KeptCheckpoint, err error) {
	for _, path := range paths {
		file, err := openInput(command, path)
		if err != nil {
			return nil, err
		}
		found, err := events.ReadCheckpoints(file, path)
		if err := errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
		kept = append(kept, found...)
	}
	return kept, nil
}

func keyFlag(command *cobra.Command) *string {
	return command.Flags().String("key", "", "the public key that it must be signed with, as remit log key prints it; the default is the server's")
}

// trustedKey returns the key that was given, or else the server's. With neither, it warns and returns an empty one.
func trustedKey(command *cobra.Command, pinned string) (api.LogKey, error) {
	if pinned != "" {
		if _, err := note.NewVerifier(pinned); err != nil {
			return api.LogKey{}, errors.New("--key must be the line that `remit log key` prints")
		}
		return api.LogKey{VerifierKey: pinned}, nil
	}
	key, err := anonymous().LogKey(command.Context())
	if err != nil {
		command.PrintErrln("warning: no Remit answers, so the export is checked against the key that it names itself, " +
			"which a forger could choose; give the real one with --key")
		return api.LogKey{}, nil //nolint:nilerr // an export is made to be checked offline
	}
	return *key, nil
}

// confirmInLog checks that the live log holds a checkpoint of an earlier key, whose signature alone may be a forger's.
func confirmInLog(ctx context.Context, trusted api.LogKey, checkpoint, place string) error {
	export, err := openLog(ctx)
	if err != nil {
		return fmt.Errorf("it is signed with a key that has been replaced, so it is held against the log, which cannot be read: %w; to trust that key, give it with --key", err)
	}
	defer export.Close()
	if _, err := events.VerifyExportAgainst(export, trusted.VerifierKey, []events.KeptCheckpoint{{Note: checkpoint, Place: place}}); err != nil {
		return fmt.Errorf("it is signed with a key that has been replaced, and does not agree with the log: %w", err)
	}
	return nil
}

// noteReplacedKey explains a signature that was accepted, and is not the trusted key's.
func noteReplacedKey(out *output, trusted api.LogKey, signedBy string) {
	switch {
	case slices.Contains(trusted.EarlierKeys, signedBy):
		out.linef("That key has since been replaced. The log, under its new key, holds all of this.")
	case trusted.VerifierKey != "" && trusted.VerifierKey != signedBy:
		out.linef("The key that you gave has handed the log over to that one. If it had leaked, confirm the new key with the operator, and give that from now on.")
	}
}
