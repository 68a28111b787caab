package audit

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/audit/internal/evidence"
)

// getEvidence exports a run's events with their proofs. It signs a checkpoint first, and then waits for the projection,
// so that ClickHouse knows of every event that the checkpoint covers.
func (a *audit) getEvidence(ctx context.Context, by commands.By[commands.RunPage]) (events.Evidence, error) {
	builder := evidence.Builder{Log: a.Log, Keys: a.Keys, KeyPlaces: a.views.KeyPlaces}
	checkpoint, err := runner.Change(ctx, a.Runner, func(s *state, now time.Time) ([]events.Data, commands.SignedCheckpoint, error) {
		if _, err := s.Authorize(by.KeyID, needAudit, now); err != nil {
			return nil, commands.SignedCheckpoint{}, err
		}
		signed, checkpoint, err := s.checkpoint()
		builder.Checkpoint = checkpoint.Note
		builder.Handovers = s.verifier.Handovers()
		builder.Prove = s.tiles.Prover(checkpoint.Size, evidence.CommitHashes(ctx, a.Log))
		return signed, checkpoint, err
	})
	if err != nil {
		return events.Evidence{}, err
	}
	who, err := a.admit(ctx, by.KeyID, needAudit, by.Input.Page)
	if err != nil {
		return events.Evidence{}, err
	}
	run, err := a.views.Run(ctx, who.tenant, by.Input.RunID, "")
	if err != nil {
		return events.Evidence{}, err
	}
	places, err := a.views.EventPlaces(ctx, &run, checkpoint.Size, evidence.MaxEvents+1)
	if err != nil {
		return events.Evidence{}, err
	}
	return builder.Build(ctx, &run, places)
}
