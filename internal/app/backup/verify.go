package backup

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/eventlog/logkeys"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
)

// verifyLog checks the hash chain and the signed checkpoints of the log's first commits, as a start of Remit would. It
// returns the Merkle root over those commits.
func verifyLog(ctx context.Context, js jetstream.JetStream, ring *keyring.Keyring, commits uint64) (root events.Hash, err error) {
	keys, err := logkeys.New(ring.Checkpoints)
	if err != nil {
		return root, err
	}
	log, err := journal.Find(ctx, js, nil)
	if err != nil {
		return root, err
	}
	verifier := events.NewVerifier()
	signatures := &signatureCheck{keys: keys, currentKey: keys.First}
	err = log.Read(ctx, journal.Everything, 1, commits, func(commit *events.Commit) error {
		if err := verifier.Add(commit); err != nil {
			return err
		}
		if commit.Subject != events.Audit.Subject() {
			return nil // only audit writes checkpoints
		}
		return signatures.add(commit)
	})
	if err != nil {
		return root, fmt.Errorf("verify the log: %w", err)
	}
	return verifier.Checkpoint().Root, nil
}

// signatureCheck verifies each checkpoint with the key that was in use at its position in the log.
type signatureCheck struct {
	keys *logkeys.Keys
	// currentKey is the verifier key in use after the commits that have been added.
	currentKey string
}

func (c *signatureCheck) add(commit *events.Commit) error {
	return commit.Each(func(event events.Event) (err error) {
		switch data := event.Data.(type) {
		case *events.CheckpointSigned:
			_, err = c.keys.Open(c.currentKey, data.Note)
		case *events.CheckpointKeyReplaced:
			err = c.keys.Follow(c.currentKey, data)
			c.currentKey = data.VerifierKey
		}
		if err != nil {
			return &events.Damage{Position: commit.Position, Cause: err.Error()}
		}
		return nil
	})
}
