// Package audit signs checkpoints of the log, projects it into ClickHouse, answers questions from there, and tells webhooks
// of its events. It also reads and destroys payloads for operators.
package audit

import (
	"cmp"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/eventlog/logkeys"
	"github.com/remit-gateway/remit/internal/eventlog/outbox"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// state verifies the whole log as it reads it, so that nothing is ever signed on top of damage.
type state struct {
	*catalog.Catalog
	interval time.Duration
	keys     *logkeys.Keys `snapshot:"-"`
	// signedWith is the public key that the log is under.
	signedWith string
	verifier   *events.Verifier
	tiles      events.Tiles
	// changes has the position of each of the registry's commits.
	changes []uint64

	// needsSigning is the last position that holds more than a checkpoint.
	needsSigning uint64
	latest       commands.SignedCheckpoint
	signedAt     time.Time

	owed   outbox.Queue[notice]
	failed api.FailedDeliveries
}

func newState(settings Settings, keys *logkeys.Keys) *state {
	return &state{Catalog: catalog.New(), interval: settings.CheckpointInterval, keys: keys, signedWith: keys.First, verifier: events.NewVerifier()}
}

func (s *state) Observe(commit *events.Commit) error {
	decoded, err := commit.Events()
	if err := cmp.Or(err, s.verifier.Add(commit)); err != nil {
		return err
	}
	if s.tiles.Add(commit); commit.Subject == events.Registry.Subject() {
		s.changes = append(s.changes, commit.Position)
	}
	for ordinal, event := range decoded {
		if _, isCheckpoint := event.Data.(*events.CheckpointSigned); !isCheckpoint {
			s.needsSigning = commit.Position
		}
		if err := s.Fold(event); err != nil {
			return err
		}
		if failure, failed := event.Data.(*events.DeliveryFailed); failed {
			s.noteFailure(failure, event.Time)
		}
		s.owe(commit, ordinal, event)
	}
	return nil
}

// registryAt returns a registry, and the positions of the commits that bring it to how it was at a position.
func (s *state) registryAt(position uint64) (*catalog.Catalog, []uint64) {
	if later, _ := slices.BinarySearch(s.changes, position+1); later < len(s.changes) {
		return catalog.New(), s.changes[:later]
	}
	return s.Clone(), nil
}

// noteFailure leaves an earlier list as it was.
func (s *state) noteFailure(failure *events.DeliveryFailed, at time.Time) {
	s.failed.Total++
	s.failed.Latest = append([]api.FailedDelivery{{
		DeliveryID: failure.ID, Destination: failure.Destination, Topic: failure.Topic, Tenant: failure.Tenant, Cause: failure.Cause, FailedAt: at,
	}}, s.failed.Latest[:min(len(s.failed.Latest), api.MaxFailedDeliveries-1)]...)
}

func (s *state) Apply(event events.Event) error {
	switch data := event.Data.(type) {
	case *events.WebhookDelivered:
		s.owed.Remove(data.Destination, data.ID)
	case *events.DeliveryFailed:
		s.owed.Remove(data.Destination, data.ID)
	case *events.CheckpointSigned:
		// Each signature is checked, so a log that was rewritten without the key stops Remit.
		checkpoint, err := s.keys.Open(s.signedWith, data.Note)
		s.latest, s.signedAt = commands.SignedCheckpoint{Size: checkpoint.Size, Note: data.Note}, event.Time
		return err
	case *events.CheckpointKeyReplaced:
		if err := s.keys.Follow(s.signedWith, data); err != nil {
			return err
		}
		s.signedWith = data.VerifierKey
	}
	return nil
}

func (s *state) Due(now time.Time) events.Data {
	if oldest, full := s.owed.Overflow(); full {
		return &events.DeliveryFailed{Delivery: oldest.Value.Delivery, Cause: "too many deliveries were waiting for it"}
	}
	if now.Sub(s.signedAt) < s.interval || !s.isHandedOver() {
		return nil
	}
	if signed, _, _ := s.checkpoint(); signed != nil { // signing with a key in memory does not fail
		return signed[0]
	}
	return nil
}

// handOver returns the event that brings the log to the newest key, unless it is there.
func (s *state) handOver() ([]events.Data, error) {
	if s.signedWith == s.keys.Newest {
		return nil, nil
	}
	replaced, err := s.keys.Handover(s.signedWith, s.verifier.Checkpoint())
	return []events.Data{replaced}, err
}

// isHandedOver reports whether the newest key may sign: each of its checkpoints must cover the handover to it.
func (s *state) isHandedOver() bool {
	if handovers := s.verifier.Handovers(); len(handovers) > 0 {
		return handovers[len(handovers)-1].VerifierKey == s.keys.Newest
	}
	return s.keys.First == s.keys.Newest
}

// checkpoint returns one that covers all that has happened, and its event if it is new.
func (s *state) checkpoint() ([]events.Data, commands.SignedCheckpoint, error) {
	if s.latest.Size >= s.needsSigning {
		return nil, s.latest, nil
	}
	checkpoint := s.verifier.Checkpoint()
	signed, err := checkpoint.Sign(s.keys.Signer())
	if err != nil {
		return nil, commands.SignedCheckpoint{}, err
	}
	return []events.Data{&events.CheckpointSigned{Note: signed}}, commands.SignedCheckpoint{Size: checkpoint.Size, Note: signed}, nil
}
