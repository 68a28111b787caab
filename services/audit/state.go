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
	"github.com/remit-gateway/remit/services/audit/internal/webhooks"
)

// maxRegistryCommits limits state.registryCommits. Every renewal of a key can be a commit.
const maxRegistryCommits = 4096

// state is what audit knows from the log. It verifies each commit as it reads it, so that no checkpoint is ever signed
// over a damaged log.
type state struct {
	*catalog.Catalog
	// earlierRegistry is the registry as it was at the position earlierAt, and registryCommits has the positions of the
	// registry's commits since then, in order. From these the registry at any recent position can be rebuilt.
	earlierRegistry *catalog.Catalog
	earlierAt       uint64
	registryCommits []uint64

	verifier *events.Verifier
	// tiles keeps enough of the log's Merkle tree to prove that a commit is in a checkpoint.
	tiles events.Tiles
	keys  *logkeys.Keys `snapshot:"-"`
	// currentKey is the verifier key that the log's checkpoints are signed under at this point of the log.
	currentKey string

	checkpointInterval time.Duration
	// lastActivity is the position of the last commit that holds anything but checkpoints. A checkpoint or a projection
	// that reaches it is up to date. Checkpoints do not count, or each would call for another.
	lastActivity   uint64
	lastCheckpoint commands.SignedCheckpoint
	lastSignedAt   time.Time

	// deliveries holds the webhook deliveries that have neither succeeded nor been given up.
	deliveries       outbox.Queue[webhooks.Message]
	failedDeliveries api.FailedDeliveries

	closings closings
}

func newState(settings Settings, keys *logkeys.Keys) *state {
	return &state{
		Catalog:            catalog.New(),
		earlierRegistry:    catalog.New(),
		verifier:           events.NewVerifier(),
		keys:               keys,
		currentKey:         keys.First,
		checkpointInterval: settings.CheckpointInterval,
	}
}

// Observe verifies and folds the log's next commit, whichever service wrote it.
func (s *state) Observe(commit *events.Commit) error {
	decoded, err := commit.Events()
	if err := cmp.Or(err, s.verifier.Add(commit)); err != nil {
		return err
	}
	s.tiles.Add(commit)
	if commit.Subject == events.Registry.Subject() {
		s.noteRegistryCommit(commit.Position)
	}
	for ordinal, event := range decoded {
		if _, isCheckpoint := event.Data.(*events.CheckpointSigned); !isCheckpoint {
			s.lastActivity = commit.Position
		}
		if err := s.Fold(event); err != nil {
			return err
		}
		if failure, isFailure := event.Data.(*events.DeliveryFailed); isFailure {
			s.addFailedDelivery(failure, event.Time)
		}
		s.closings.observe(event.Data, commit.Position)
		s.queueDeliveries(commit, ordinal, event)
	}
	return nil
}

// Apply folds one of audit's own events.
func (s *state) Apply(event events.Event) error {
	switch data := event.Data.(type) {
	case *events.WebhookDelivered:
		s.deliveries.Remove(data.Destination, data.ID)
	case *events.DeliveryFailed:
		s.deliveries.Remove(data.Destination, data.ID)
	case *events.MonthClosed:
		s.closings.decided = append(s.closings.decided, data.Tenant)
	case *events.CheckpointSigned:
		// Open checks the signature, so a log that was rewritten by someone without the key stops Remit.
		checkpoint, err := s.keys.Open(s.currentKey, data.Note)
		s.lastCheckpoint = commands.SignedCheckpoint{Size: checkpoint.Size, Note: data.Note}
		s.lastSignedAt = event.Time
		return err
	case *events.CheckpointKeyReplaced:
		if err := s.keys.Follow(s.currentKey, data); err != nil {
			return err
		}
		s.currentKey = data.VerifierKey
	}
	return nil
}

// Due returns the next event that the state calls for by itself, or nil.
func (s *state) Due(now time.Time) events.Data {
	if dropped := s.dropOverflow(); dropped != nil {
		return dropped
	}
	return s.dueCheckpoint(now)
}

// noteRegistryCommit records the position of a commit of the registry, which has not been folded yet.
func (s *state) noteRegistryCommit(position uint64) {
	if len(s.registryCommits) == maxRegistryCommits {
		s.earlierRegistry = s.Clone()
		s.earlierAt = s.registryCommits[maxRegistryCommits-1]
		s.registryCommits = nil
	}
	s.registryCommits = append(s.registryCommits, position)
}

// registryAt returns what is needed to rebuild the registry's state as it was at a position: a state that the caller
// may change, and the positions of the commits to fold into it. If the registry has not changed since that position,
// they are a copy of the current state and no commits. The state is nil if the position is too far back.
func (s *state) registryAt(position uint64) (*catalog.Catalog, []uint64) {
	switch count, _ := slices.BinarySearch(s.registryCommits, position+1); {
	case position < s.earlierAt:
		return nil, nil
	case count == len(s.registryCommits):
		return s.Clone(), nil
	default:
		return s.earlierRegistry.Clone(), s.registryCommits[:count]
	}
}
