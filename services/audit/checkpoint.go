package audit

import (
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// checkpoint returns a signed checkpoint that covers all activity so far. If the last one already does, it returns that
// one and no event. Otherwise it signs a new one, and returns the event that records it.
func (s *state) checkpoint() ([]events.Data, commands.SignedCheckpoint, error) {
	if s.lastCheckpoint.Size >= s.lastActivity {
		return nil, s.lastCheckpoint, nil
	}
	checkpoint := s.verifier.Checkpoint()
	note, err := checkpoint.Sign(s.keys.Signer())
	if err != nil {
		return nil, commands.SignedCheckpoint{}, err
	}
	return []events.Data{&events.CheckpointSigned{Note: note}}, commands.SignedCheckpoint{Size: checkpoint.Size, Note: note}, nil
}

// dueCheckpoint returns the event of a new checkpoint if the interval has passed and there is something to sign, or nil.
func (s *state) dueCheckpoint(now time.Time) events.Data {
	if now.Sub(s.lastSignedAt) < s.checkpointInterval || !s.isHandedOver() {
		return nil
	}
	signed, _, _ := s.checkpoint() // Signing with a key that is in memory does not fail.
	if len(signed) == 0 {
		return nil
	}
	return signed[0]
}

// handOver returns the event by which the log's current key passes signing to the newest key. It returns no event if the
// newest key is already the current one.
func (s *state) handOver() ([]events.Data, error) {
	if s.currentKey == s.keys.Newest {
		return nil, nil
	}
	replaced, err := s.keys.Handover(s.currentKey, s.verifier.Checkpoint())
	return []events.Data{replaced}, err
}

// isHandedOver reports whether the newest key may sign. Each of its checkpoints must cover the handover to it, so
// deciding the handover is not enough: the verifier must have read it back from the log.
func (s *state) isHandedOver() bool {
	handovers := s.verifier.Handovers()
	if len(handovers) == 0 {
		return s.keys.First == s.keys.Newest
	}
	return handovers[len(handovers)-1].VerifierKey == s.keys.Newest
}
