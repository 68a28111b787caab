package audit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

func logCommand() *cobra.Command {
	return cmdutil.Group("log", "Export and verify the log", logExportCommand(), logVerifyCommand(), logCheckpointCommand(), logKeyCommand())
}

// exportLiveLog asks the server for an export of its log.
func exportLiveLog(ctx context.Context) (io.ReadCloser, error) {
	remit, err := cmdutil.Connect()
	if err != nil {
		return nil, err
	}
	return remit.ExportLog(ctx)
}

func logExportCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "export",
		Short: "Print the log as JSON Lines",
		Long:  "Print the log as JSON Lines, with one commit on each line. The export ends with a signed checkpoint.",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			export, err := exportLiveLog(command.Context())
			if err != nil {
				return err
			}
			defer export.Close()
			if _, err := io.Copy(command.OutOrStdout(), export); err != nil {
				return fmt.Errorf("the export is incomplete: %w", err)
			}
			return nil
		},
	}
}

func logCheckpointCommand() *cobra.Command {
	command := &cobra.Command{Use: "checkpoint", Short: "Print a signed checkpoint of the log so far, to keep outside Remit"}
	return cmdutil.Remote(command, func(ctx context.Context, remit *client.Client, _ []string) (*api.Checkpoint, error) {
		return remit.Checkpoint(ctx)
	}, func(out *cmdutil.Output, checkpoint *api.Checkpoint) {
		for line := range strings.Lines(checkpoint.Note) {
			out.Linef("%s", strings.TrimSuffix(line, "\n"))
		}
	})
}

func logKeyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "key",
		Short: "Print the public key that verifies the log's checkpoints",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			key, err := cmdutil.AnonymousClient().LogKey(command.Context())
			if err != nil {
				return err
			}
			return cmdutil.Show(command, key, func(out *cmdutil.Output) { out.Linef("%s", key.VerifierKey) })
		},
	}
}

func logVerifyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "verify [FILE]",
		Short: "Check the live log, or an export of it",
		Long:  "Check an export of the log or, without FILE, the live log. If the check fails, it names the first bad position.",
		Args:  cobra.MaximumNArgs(1),
	}
	pinnedKey := addKeyFlag(command)
	checkpointFiles := command.Flags().StringArray("checkpoint", nil,
		"`FILE` of checkpoints from \"remit log checkpoint\", all of which the log must match; may be repeated")
	command.RunE = func(command *cobra.Command, args []string) error {
		// The checkpoints are read first, so that none of them is newer than the export of the live log.
		checkpoints, err := readCheckpoints(command, *checkpointFiles)
		if err != nil {
			return err
		}
		var export io.ReadCloser
		if len(args) == 0 {
			export, err = exportLiveLog(command.Context())
		} else {
			export, err = cmdutil.OpenInput(command, args[0])
		}
		if err != nil {
			return err
		}
		defer export.Close()
		trusted, err := trustedKey(command, *pinnedKey)
		if err != nil {
			return err
		}
		verified, err := events.VerifyExportAgainst(export, trusted.VerifierKey, checkpoints)
		if errors.Is(err, events.ErrOtherKey) && slices.Contains(trusted.EarlierKeys, verified.VerifierKey) {
			err = checkAgainstLiveLog(command.Context(), trusted, verified.Checkpoint, "the export's end")
		}
		if err != nil {
			return err
		}
		return cmdutil.Show(command, verified, func(out *cmdutil.Output) {
			out.Linef("The log is intact: %d commits and %d events, with the root %s, signed by %s.",
				verified.Commits, verified.Events, verified.Root, verified.VerifierKey)
			explainOtherKey(out, trusted, verified.VerifierKey)
			for _, loss := range verified.Losses {
				out.Linef("It records that what came after position %d was lost (%s), and goes on from there.", loss.Kept, loss.Cause)
			}
			if len(checkpoints) > 0 {
				out.Linef("It holds all that was signed in the checkpoints given (%d).", len(checkpoints))
			}
		})
	}
	return command
}

func readCheckpoints(command *cobra.Command, paths []string) ([]events.KeptCheckpoint, error) {
	var all []events.KeptCheckpoint
	for _, path := range paths {
		file, err := cmdutil.OpenInput(command, path)
		if err != nil {
			return nil, err
		}
		checkpoints, err := events.ReadCheckpoints(file, path)
		if err := errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
		all = append(all, checkpoints...)
	}
	return all, nil
}
