package audit

import (
	"context"
	"fmt"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/audit/internal/projection"
)

// MaxEvidenceEvents bounds the events of a run whose evidence can be exported.
const MaxEvidenceEvents = 30_000

// getEvidence asks ClickHouse only where the run's events are. Their bytes and their proofs come from the log.
func (a *audit) getEvidence(ctx context.Context, by commands.By[commands.RunPage]) (evidence events.Evidence, err error) {
	var prove func(*events.Commit) (events.ProvenCommit, error)
	var handovers events.Handovers
	checkpoint, err := runner.Change(ctx, a.Runner, func(s *state, now time.Time) ([]events.Data, commands.SignedCheckpoint, error) {
		if _, err := s.Authorize(by.KeyID, auditTenant, now); err != nil {
			return nil, commands.SignedCheckpoint{}, err
		}
		signed, checkpoint, err := s.checkpoint()
		handovers = s.verifier.Handovers()
		prove = s.tiles.Prover(checkpoint.Size, func(first, last uint64) ([]events.Hash, error) { return a.hashesOf(ctx, first, last) })
		return signed, checkpoint, err
	})
	if err != nil {
		return evidence, err
	}
	who, err := a.admit(ctx, by.KeyID, auditTenant, by.Input.Page)
	if err != nil {
		return evidence, err
	}
	run, err := a.views.run(ctx, who.tenant, by.Input.RunID, "")
	if err != nil {
		return evidence, err
	}
	places, err := a.views.places(ctx, &run, checkpoint.Size, MaxEvidenceEvents+1)
	if err != nil {
		return evidence, err
	} else if len(places) > MaxEvidenceEvents {
		return evidence, api.CodeTooLarge.Problemf("the run has more than %d events; export the log instead", MaxEvidenceEvents)
	}

	evidence = events.Evidence{Tenant: run.Tenant, RunID: run.RunID, Checkpoint: checkpoint.Note, VerifierKey: a.Keys.Newest, Handovers: handovers}
	for len(places) > 0 {
		commit, err := a.Log.At(ctx, places[0].position)
		if err != nil {
			return evidence, err
		}
		proven, err := prove(commit)
		for ; err == nil && len(places) > 0 && places[0].position == commit.Position; places = places[1:] {
			err = addEvent(&evidence, commit, int(places[0].ordinal))
		}
		if evidence.Commits = append(evidence.Commits, proven); err != nil {
			return evidence, err
		}
	}
	return evidence, evidence.Sign(a.Keys.Signer())
}

func addEvent(evidence *events.Evidence, commit *events.Commit, ordinal int) error {
	proven, err := commit.Prove(ordinal)
	if err != nil {
		return err
	}
	decoded, err := commit.Events()
	if err != nil {
		return err
	} else if ref := events.RefOf(decoded[ordinal].Data); ref.Tenant != evidence.Tenant || ref.RunID != evidence.RunID {
		return projection.Unavailable(fmt.Sprintf("it disagrees with the log at position %d; run remit audit rebuild", commit.Position))
	}
	evidence.Events = append(evidence.Events, proven)
	return nil
}

func (a *audit) hashesOf(ctx context.Context, first, last uint64) (hashes []events.Hash, err error) {
	err = a.Log.Read(ctx, journal.Everything, first, last, func(commit *events.Commit) error {
		hashes = append(hashes, commit.Hash)
		return nil
	})
	return hashes, err
}
