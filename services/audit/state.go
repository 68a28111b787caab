// Package audit signs checkpoints of the log, projects it into ClickHouse, and answers questions from there.
package audit

import (
	"time"

	"golang.org/x/mod/sumdb/note"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/catalog"
	"github.com/remit-gateway/remit/internal/commands"
)

// state verifies the whole log as it reads it, so that nothing is ever signed on top of damage.
type state struct {
	*catalog.Catalog
	settings Settings
	signer   note.Signer
	key      note.Verifier
	verifier *events.Verifier

	// needsSigning is the last position that holds more than a checkpoint.
	needsSigning uint64
	latest       commands.SignedCheckpoint
	signedAt     time.Time
}

func newState(settings Settings, signer note.Signer, key note.Verifier) *state {
	return &state{Catalog: catalog.New(), settings: settings, signer: signer, key: key, verifier: events.NewVerifier()}
}

func (s *state) Observe(commit *events.Commit) error {
	if err := s.verifier.Add(commit); err != nil {
		return err
	}
	if commit.Subject != events.Audit.Subject() {
		s.needsSigning = commit.Position
	}
	return s.Catalog.Observe(commit)
}

// Apply checks each signature, so a log that was rewritten without the key stops Remit.
func (s *state) Apply(event events.Event) error {
	signed, ok := event.Data.(*events.CheckpointSigned)
	if !ok {
		return nil
	}
	checkpoint, err := events.OpenCheckpoint(signed.Note, s.key)
	s.latest, s.signedAt = commands.SignedCheckpoint{Size: checkpoint.Size, Note: signed.Note}, event.Time
	return err
}

func (s *state) Due(now time.Time) events.Data {
	if now.Sub(s.signedAt) < s.settings.CheckpointInterval {
		return nil
	}
	if signed, _, _ := s.checkpoint(); signed != nil { // signing with a key in memory does not fail
		return signed[0]
	}
	return nil
}

// checkpoint returns one that covers all that has happened, and its event if it is new.
func (s *state) checkpoint() ([]events.Data, commands.SignedCheckpoint, error) {
	if s.latest.Size >= s.needsSigning {
		return nil, s.latest, nil
	}
	checkpoint := s.verifier.Checkpoint()
	signed, err := checkpoint.Sign(s.signer)
	if err != nil {
		return nil, commands.SignedCheckpoint{}, err
	}
	return []events.Data{&events.CheckpointSigned{Note: signed}}, commands.SignedCheckpoint{Size: checkpoint.Size, Note: signed}, nil
}
