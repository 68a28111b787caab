package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/internal/app/recovery"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
)

// Two things keep Remit off an unfinished restore. An empty stream, the claim, holds the log's subjects, so that no log can be
// created. And the log is restored under another subject and without its keyring's id, so that the part which a failure leaves
// is refused. The claim also shows that the streams beside it may be replaced, which in a cluster a failed one cannot say.
const (
	claimStream       = "REMIT_RESTORE"
	claimOwner        = "remit.restore"
	unfinishedSubject = "remit.unfinished-restore"
)

// CheckFinished says if a restore into this server is seen to be under way, or to have failed. Remit's log cannot be opened then in any case.
func CheckFinished(ctx context.Context, js jetstream.JetStream) error {
	if _, err := js.Stream(ctx, claimStream); err == nil {
		return errors.New("a restore has not finished: let it end, or run `remit restore` again")
	}
	return nil
}

func unfinished(log streamHead) streamHead {
	log.Config.Subjects, log.Config.Metadata = []string{unfinishedSubject}, nil
	return log
}

// claim takes the target, also from an earlier restore, or refuses it and changes nothing.
func (r *restore) claim(ctx context.Context) error {
	_, err := r.JetStream.Stream(ctx, claimStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		err = r.checkUnused(ctx)
	}
	if err != nil {
		return err
	}
	_, err = r.JetStream.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
		Name: claimStream, Subjects: []string{journal.Everything}, Replicas: r.Replicas, MaxMsgSize: 1, Metadata: map[string]string{claimOwner: r.id},
	})
	if err != nil {
		return fmt.Errorf("create a stream: %w", err)
	}
	return nil
}

func (r *restore) checkUnused(ctx context.Context) error {
	for _, name := range allStreams {
		switch stream, err := r.JetStream.Stream(ctx, name); {
		case errors.Is(err, jetstream.ErrStreamNotFound):
		case err != nil:
			return fmt.Errorf("look for the stream %s: %w", name, err)
		case name != journal.Stream:
			return fmt.Errorf("there is already a stream %s here, without a log; delete it if nothing needs it", name)
		case slices.Contains(stream.CachedInfo().Config.Subjects, unfinishedSubject):
			return nil // a restore failed between the steps of release
		default:
			return errors.New("there is already a log here; move nats/ out of the data folder first, or restore into an empty one, or a NATS server without Remit's streams")
		}
	}
	return nil
}

// release records what the backup lacks, and then lets Remit start on the restored log.
func (r *restore) release(ctx context.Context) (report *recovery.Report, err error) {
	if claim, err := r.JetStream.Stream(ctx, claimStream); err != nil {
		return nil, err
	} else if claim.CachedInfo().Config.Metadata[claimOwner] != r.id {
		return nil, errors.New("another restore has taken over")
	}
	if err := r.JetStream.DeleteStream(ctx, claimStream); err != nil {
		return nil, err
	}
	config := r.head(journal.Stream).Config
	config.Replicas = r.Replicas
	if r.NothingLost {
		_, err = r.JetStream.UpdateStream(ctx, config)
		return nil, err
	}

	appendable := config
	appendable.Subjects, appendable.Metadata = []string{journal.Everything, unfinishedSubject}, nil
	if _, err := r.JetStream.UpdateStream(ctx, appendable); err != nil {
		return nil, err
	}
	log, err := journal.Find(ctx, r.JetStream, nil)
	if err != nil {
		return nil, err
	}
	recorded, err := recovery.Record(ctx, log, recovery.Loss{
		Cause: recovery.Restore, Report: recovery.Report{Kept: r.manifest.Commits, Reached: max(r.manifest.Commits, r.Reached)}, Revocations: r.Revocations,
	})
	if err != nil {
		return nil, err
	}
	return &recorded, log.Reopen(ctx, config, recovery.NewID(config.Metadata[journal.RecoveryMetadata], r.Marks))
}
