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

// Two things keep Remit from starting on an unfinished restore. First, an empty stream, the claim, takes the log's
// subjects, so that no new log can be created. Second, the log is restored under another subject and without its
// keyring's id, so that Remit refuses the part of it that a failure leaves behind.
//
// The claim also tells a later restore that it may replace the streams that it finds. In a cluster it could not learn
// that from the streams themselves, because one whose restore has failed answers no request.
const (
	claimStream       = "REMIT_RESTORE"
	claimOwner        = "remit.restore"
	unfinishedSubject = "remit.unfinished-restore"
)

// CheckFinished returns an error if a restore into this server is under way or has failed. It serves only to explain
// the situation, since the log cannot be opened then anyway, and so it returns nil if it cannot tell.
func CheckFinished(ctx context.Context, js jetstream.JetStream) error {
	if _, err := js.Stream(ctx, claimStream); err == nil {
		return errors.New("a restore has not finished: let it end, or run `remit restore` again")
	}
	return nil
}

// markUnfinished changes the log's description so that Remit refuses the stream that is restored from it.
func markUnfinished(log streamInfo) streamInfo {
	log.Config.Subjects = []string{unfinishedSubject}
	log.Config.Metadata = nil
	return log
}

// claim reserves the target for this restore, and takes it over from any earlier restore that has not finished. If the
// target is in use, claim fails and changes nothing.
func (r *restore) claim(ctx context.Context) error {
	_, err := r.JetStream.Stream(ctx, claimStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		err = r.checkUnused(ctx)
	}
	if err != nil {
		return err
	}
	_, err = r.JetStream.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
		Name:       claimStream,
		Subjects:   []string{journal.Everything},
		Replicas:   r.Replicas,
		MaxMsgSize: 1,
		Metadata:   map[string]string{claimOwner: r.id},
	})
	if err != nil {
		return fmt.Errorf("create a stream: %w", err)
	}
	return nil
}

// checkUnused fails if the server has any of Remit's streams, unless an earlier restore left them.
func (r *restore) checkUnused(ctx context.Context) error {
	for _, name := range allStreams {
		stream, err := r.JetStream.Stream(ctx, name)
		switch {
		case errors.Is(err, jetstream.ErrStreamNotFound):
		case err != nil:
			return fmt.Errorf("look for the stream %s: %w", name, err)
		case name != journal.Stream:
			return fmt.Errorf("there is already a stream %s here, without a log; delete it if nothing needs it", name)
		case slices.Contains(stream.CachedInfo().Config.Subjects, unfinishedSubject):
			return nil // an earlier restore failed in release, after it had deleted its claim
		default:
			return errors.New("there is already a log here; move nats/ out of the data folder first, " +
				"or restore into an empty one, or a NATS server without Remit's streams")
		}
	}
	return nil
}

// release gives up the claim, records the loss of what came after the backup, and then gives the log its own
// configuration back, so that Remit can start on it. The report is nil if nothing was lost.
func (r *restore) release(ctx context.Context) (*recovery.Report, error) {
	claim, err := r.JetStream.Stream(ctx, claimStream)
	if err != nil {
		return nil, err
	}
	if claim.CachedInfo().Config.Metadata[claimOwner] != r.id {
		return nil, errors.New("another restore has taken over")
	}
	if err := r.JetStream.DeleteStream(ctx, claimStream); err != nil {
		return nil, err
	}
	config := r.info(journal.Stream).Config
	config.Replicas = r.Replicas
	if r.NothingLost {
		_, err = r.JetStream.UpdateStream(ctx, config)
		return nil, err
	}

	// In this state the log accepts appends, but is still marked as unfinished.
	appendable := config
	appendable.Subjects = []string{journal.Everything, unfinishedSubject}
	appendable.Metadata = nil
	if _, err := r.JetStream.UpdateStream(ctx, appendable); err != nil {
		return nil, err
	}
	log, err := journal.Find(ctx, r.JetStream, nil)
	if err != nil {
		return nil, err
	}
	recorded, err := recovery.Record(ctx, log, recovery.Loss{
		Cause:       recovery.Restore,
		Report:      recovery.Report{Kept: r.manifest.Commits, Reached: max(r.manifest.Commits, r.Reached)},
		Revocations: r.Revocations,
	})
	if err != nil {
		return nil, err
	}
	return &recorded, log.Reopen(ctx, config, recovery.NewID(config.Metadata[journal.RecoveryMetadata], r.Marks))
}
