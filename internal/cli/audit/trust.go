package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/mod/sumdb/note"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

// This file decides which public key `remit verify`, `remit log verify` and `remit close verify` trust.

func addKeyFlag(command *cobra.Command) *string {
	return command.Flags().String("key", "", `public key to trust, as "remit log key" prints it; the default is the server's`)
}

// trustedKey returns the key of --key, or else the server's. If neither is available, it prints a warning and returns
// an empty key, which lets the file be checked against the key that it names itself.
func trustedKey(command *cobra.Command, pinned string) (api.LogKey, error) {
	if pinned != "" {
		if _, err := note.NewVerifier(pinned); err != nil {
			return api.LogKey{}, errors.New("--key must be the line that `remit log key` prints")
		}
		return api.LogKey{VerifierKey: pinned}, nil
	}
	key, err := cmdutil.AnonymousClient().LogKey(command.Context())
	if err != nil {
		command.PrintErrln("warning: no Remit answers, so the export is checked against the key that it names itself, " +
			"which a forger could choose; give the real one with --key")
		return api.LogKey{}, nil //nolint:nilerr // an export is meant to be checked offline
	}
	return *key, nil
}

// checkAgainstLiveLog checks that the live log matches a checkpoint which is signed with a replaced key. That key may
// have leaked, so its signature alone proves nothing. The place says in an error where the checkpoint came from.
func checkAgainstLiveLog(ctx context.Context, trusted api.LogKey, checkpoint, place string) error {
	export, err := exportLiveLog(ctx)
	if err != nil {
		return fmt.Errorf("it is signed with a key that has been replaced, so it must be checked against the log, "+
			"which cannot be read: %w; to trust that key, give it with --key", err)
	}
	defer export.Close()
	_, err = events.VerifyExportAgainst(export, trusted.VerifierKey, []events.KeptCheckpoint{{Note: checkpoint, Place: place}})
	if err != nil {
		return fmt.Errorf("it is signed with a key that has been replaced, and does not agree with the log: %w", err)
	}
	return nil
}

// explainOtherKey says why a file was accepted although it is signed with a key other than the trusted one. It prints
// nothing if the two are the same.
func explainOtherKey(out *cmdutil.Output, trusted api.LogKey, signedBy string) {
	switch {
	case slices.Contains(trusted.EarlierKeys, signedBy):
		out.Linef("That key has since been replaced. The log, under its new key, holds all of this.")
	case trusted.VerifierKey != "" && trusted.VerifierKey != signedBy:
		out.Linef("The key that you gave has handed the log over to that one. " +
			"If it had leaked, confirm the new key with the operator, and give that from now on.")
	}
}
