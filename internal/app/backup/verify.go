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

// verifyLog checks the server's first commits as a start of Remit would, and returns their root.
func verifyLog(ctx context.Context, js jetstream.JetStream, ring *keyring.Keyring, commits uint64) (root events.Hash, err error) {
	keys, err := logkeys.New(ring.Checkpoints)
	if err != nil {
		return root, err
	}
	log, err := journal.Find(ctx, js, nil)
	if err != nil {
		return root, err
	}
	verifier, check := events.NewVerifier(), &signatureCheck{keys: keys, under: keys.First}
	err = log.Read(ctx, journal.Everything, 1, commits, func(commit *events.Commit) error {
		if err := verifier.Add(commit); err != nil || commit.Subject != events.Audit.Subject() {
			return err
		}
		return check.add(commit)
	})
	if err != nil {
		return root, fmt.Errorf("verify the log: %w", err)
	}
	return verifier.Checkpoint().Root, nil
}

// signatureCheck holds each checkpoint to the key that the log was under at the time.
type signatureCheck struct {
	keys  *logkeys.Keys
	under string
}

func (c *signatureCheck) add(commit *events.Commit) error {
	return commit.Each(func(event events.Event) (err error) {
		switch data := event.Data.(type) {
		case *events.CheckpointSigned:
			_, err = c.keys.Open(c.under, data.Note)
		case *events.CheckpointKeyReplaced:
			err = c.keys.Follow(c.under, data)
			c.under = data.VerifierKey
		}
		if err != nil {
			return &events.Damage{Position: commit.Position, Cause: err.Error()}
		}
		return nil
	})
}
