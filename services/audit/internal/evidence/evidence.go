// Package evidence builds the file that proves what happened in one run: the run's events as they are stored, a proof
// of each up to a signed checkpoint, and a signed manifest of them all.
//
// The audit service calls it with the places of the run's events, which is all that comes from ClickHouse. The events and
// their proofs come from the log. Package events defines the file, and verifies it offline.
package evidence

import (
	"context"
	"fmt"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/eventlog/logkeys"
	"github.com/remit-gateway/remit/services/audit/internal/projection"
	"github.com/remit-gateway/remit/services/audit/internal/queries"
)

// MaxEvents limits the events of a run whose evidence can be exported.
//
//remit:limit Reports and the console | count | Events in a run's evidence
const MaxEvents = 30_000

// Builder builds evidence against one checkpoint.
type Builder struct {
	Log *journal.Journal
	// Keys signs the manifest.
	Keys *logkeys.Keys
	// Checkpoint is the signed note that the proofs lead to.
	Checkpoint string
	// Handovers lets someone who has only an earlier key of the log verify the checkpoint.
	Handovers events.Handovers
	// Prove proves that a commit is covered by the checkpoint.
	Prove func(*events.Commit) (events.ProvenCommit, error)
}

// Build returns the signed evidence for a run. The places must be in the order of the log, and covered by the checkpoint.
func (b *Builder) Build(ctx context.Context, run *api.Run, places []queries.EventPlace) (events.Evidence, error) {
	evidence := events.Evidence{
		Tenant:      run.Tenant,
		RunID:       run.RunID,
		Checkpoint:  b.Checkpoint,
		VerifierKey: b.Keys.Newest,
		Handovers:   b.Handovers,
	}
	var (
		commit *events.Commit
		err    error
	)
	for _, place := range places {
		if commit == nil || commit.Position != place.Position {
			commit, err = b.addCommit(ctx, &evidence, place.Position)
			if err != nil {
				return events.Evidence{}, err
			}
		}
		if err := addEvent(&evidence, commit, int(place.Ordinal)); err != nil {
			return events.Evidence{}, err
		}
	}
	err = evidence.Sign(b.Keys.Signer())
	return evidence, err
}

// addCommit reads the commit at a position, adds its proof, and returns it.
func (b *Builder) addCommit(ctx context.Context, evidence *events.Evidence, position uint64) (*events.Commit, error) {
	commit, err := b.Log.At(ctx, position)
	if err != nil {
		return nil, err
	}
	proven, err := b.Prove(commit)
	if err != nil {
		return nil, err
	}
	evidence.Commits = append(evidence.Commits, proven)
	return commit, nil
}

// addEvent adds an event and its proof. It refuses an event that the log says belongs to another run, so that a wrong
// row in ClickHouse can never disclose one.
func addEvent(evidence *events.Evidence, commit *events.Commit, ordinal int) error {
	proven, err := commit.Prove(ordinal)
	if err != nil {
		return err
	}
	decoded, err := commit.Events()
	if err != nil {
		return err
	}
	if ref := events.RefOf(decoded[ordinal].Data); ref.Tenant != evidence.Tenant || ref.RunID != evidence.RunID {
		return projection.Unavailable(fmt.Sprintf("it disagrees with the log at position %d; run remit audit rebuild", commit.Position))
	}
	evidence.Events = append(evidence.Events, proven)
	return nil
}

// CommitHashes returns the function that events.Tiles.Prover needs: it reads the hashes of a range of commits from the
// log.
func CommitHashes(ctx context.Context, log *journal.Journal) func(first, last uint64) ([]events.Hash, error) {
	return func(first, last uint64) ([]events.Hash, error) {
		var hashes []events.Hash
		err := log.Read(ctx, journal.Everything, first, last, func(commit *events.Commit) error {
			hashes = append(hashes, commit.Hash)
			return nil
		})
		return hashes, err
	}
}
