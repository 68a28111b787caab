package backup

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/mod/sumdb/note"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/journal"
	"github.com/remit-gateway/remit/internal/keyring"
)

// verifyLog checks the server's first commits as a start of Remit would, and returns their root.
func verifyLog(ctx context.Context, js jetstream.JetStream, ring *keyring.Keyring, commits uint64) (root events.Hash, err error) {
	_, publicKey, err := ring.CheckpointKeys()
	if err != nil {
		return root, err
	}
	key, err := note.NewVerifier(publicKey)
	if err != nil {
		return root, err
	}
	log, err := journal.Find(ctx, js, nil)
	if err != nil {
		return root, err
	}
	verifier := events.NewVerifier()
	err = log.Read(ctx, journal.Everything, 1, commits, func(commit *events.Commit) error {
		if err := verifier.Add(commit); err != nil || commit.Subject != events.Audit.Subject() {
			return err
		}
		return checkSignatures(commit, key)
	})
	if err != nil {
		return root, fmt.Errorf("verify the log: %w", err)
	}
	return verifier.Checkpoint().Root, nil
}

func checkSignatures(commit *events.Commit, key note.Verifier) error {
	decoded, err := commit.Events()
	for _, event := range decoded {
		if signed, ok := event.Data.(*events.CheckpointSigned); ok {
			if _, err := events.OpenCheckpoint(signed.Note, key); err != nil {
				return &events.Damage{Position: commit.Position, Cause: err.Error()}
			}
		}
	}
	return err
}
