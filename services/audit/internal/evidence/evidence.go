// Package evidence builds the file that proves what happened in one run: the run's events as they are stored, the
// creation of each key in a sub-agent's chain, a proof of each up to a signed checkpoint, and a signed manifest of them all.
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
	// KeyPlaces finds the events that created some keys of a tenant.
	KeyPlaces func(ctx context.Context, tenant string, keyIDs []string) ([]queries.EventPlace, error)
}

// draft is evidence that is being built.
type draft struct {
	events.Evidence
	keys chainKeys
}

// Build returns the signed evidence for a run. The places must be in the order of the log, and covered by the checkpoint.
func (b *Builder) Build(ctx context.Context, run *api.Run, places []queries.EventPlace) (events.Evidence, error) {
	if err := checkSize(len(places)); err != nil {
		return events.Evidence{}, err
	}
	file := &draft{
		Evidence: events.Evidence{
			Tenant:      run.Tenant,
			RunID:       run.RunID,
			Checkpoint:  b.Checkpoint,
			VerifierKey: b.Keys.Newest,
			Handovers:   b.Handovers,
		},
		keys: newChainKeys(),
	}
	if err := b.addEvents(ctx, file, places); err != nil {
		return events.Evidence{}, err
	}
	if err := b.addChainKeys(ctx, file); err != nil {
		return events.Evidence{}, err
	}
	err := file.Sign(b.Keys.Signer())
	return file.Evidence, err
}

func checkSize(count int) error {
	if count > MaxEvents {
		return api.CodeTooLarge.Problemf("the run has more than %d events; export the log instead", MaxEvents)
	}
	return nil
}

// addEvents adds the events at some places, which are in the order of the log, with their commits.
func (b *Builder) addEvents(ctx context.Context, file *draft, places []queries.EventPlace) (err error) {
	var commit *events.Commit
	for _, place := range places {
		if commit == nil || commit.Position != place.Position {
			commit, err = b.addCommit(ctx, &file.Evidence, place.Position)
			if err != nil {
				return err
			}
		}
		if err := file.addEvent(commit, int(place.Ordinal)); err != nil {
			return err
		}
	}
	return nil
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

// addEvent adds an event and its proof. It refuses an event that the log says belongs to another run, unless a chain
// needs it, so that a wrong row in ClickHouse can never disclose one.
func (d *draft) addEvent(commit *events.Commit, ordinal int) error {
	proven, err := commit.Prove(ordinal)
	if err != nil {
		return err
	}
	decoded, err := commit.Events()
	if err != nil {
		return err
	}
	data := decoded[ordinal].Data
	ref := events.RefOf(data)
	if ref.Tenant != d.Tenant || (ref.RunID != d.RunID && !d.keys.needs(data)) {
		return projection.Unavailable(fmt.Sprintf("it disagrees with the log at position %d; run remit audit rebuild", commit.Position))
	}
	d.Events = append(d.Events, proven)
	d.keys.note(data)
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
