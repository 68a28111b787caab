package backup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/app/recovery"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/eventlog/watermark"
)

const (
	// replicationTimeout is how long a stream's replicas may take to copy it from the server that it was restored to.
	replicationTimeout = time.Hour
	// streamInfoTimeout limits one request for a stream's state. No answer comes while the stream has no leader.
	streamInfoTimeout = 2 * time.Second
)

// Target is where a backup is restored to.
type Target struct {
	JetStream jetstream.JetStream
	Replicas  int
	Keys      KeyPaths
	// NothingLost is the operator's statement that nothing was decided after the backup, as in a planned move.
	NothingLost bool
	// Marks are the watermarks in the target's data folder, or nil if it has none.
	Marks *watermark.File
	// Reached is the last position that the lost log is known to have had, and Revocations are those known from it.
	Reached     uint64
	Revocations []*events.KeyRevoked
}

// CheckKeys returns the error with which Restore would refuse the keys that are already there.
func (f *File) CheckKeys(paths KeyPaths) error {
	_, err := f.keys.missingAt(paths)
	return err
}

// Restore fills a target that has no log and no other keys, and verifies the restored log. Unless target.NothingLost is
// set, it then records the loss of whatever came after the backup, and returns a report of that.
//
// Remit does not start on what a failed restore leaves behind, and another Restore replaces it.
func (f *File) Restore(ctx context.Context, target Target) (*recovery.Report, error) {
	r := &restore{File: f, Target: target, id: rand.Text()}
	missingKeys, err := f.keys.missingAt(target.Keys)
	if err != nil {
		return nil, err
	}
	if target.NothingLost && target.Reached > f.manifest.Commits {
		return nil, fmt.Errorf("something is lost: the backup ends at position %d, and the log had reached %d",
			f.manifest.Commits, target.Reached)
	}
	if err := r.claim(ctx); err != nil {
		return nil, err
	}
	var report *recovery.Report
	err = r.fill(ctx, missingKeys)
	if err == nil {
		report, err = r.release(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; the restore has not finished, and can be run again", err)
	}
	return report, nil
}

// restore is one run of File.Restore.
type restore struct {
	*File
	Target
	// id distinguishes this restore from another one into the same target.
	id string
}

// info returns a stream's description from the backup, without the replicas and placement of its old servers.
func (r *restore) info(stream string) streamInfo {
	info := r.manifest.Streams[stream]
	info.Config.Replicas = 1
	info.Config.Placement = nil
	return info
}

// fill writes the keys and the streams, with the log last, and verifies the log.
func (r *restore) fill(ctx context.Context, missingKeys map[string][]byte) error {
	if err := writeKeys(missingKeys); err != nil {
		return err
	}
	for _, name := range otherStreams {
		if err := r.replace(ctx, name, r.info(name)); err != nil {
			return fmt.Errorf("restore the stream %s: %w", name, err)
		}
	}
	log := markUnfinished(r.info(journal.Stream))
	if err := r.replace(ctx, journal.Stream, log); err != nil {
		return fmt.Errorf("restore the stream %s: %w", journal.Stream, err)
	}
	root, err := verifyLog(ctx, r.JetStream, r.keys.ring, log.State.LastSeq)
	if err != nil {
		return err
	}
	if root != r.manifest.Root {
		return errors.New("the restored log does not have the root that the backup names")
	}
	return nil
}

// replace deletes a stream, and restores it if the backup has it.
func (r *restore) replace(ctx context.Context, name string, info streamInfo) error {
	if err := r.JetStream.DeleteStream(ctx, name); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	if _, inBackup := r.manifest.Streams[name]; !inBackup {
		return nil
	}
	snapshot, err := r.archive.Open(streamsFolder + name)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	if err := upload(ctx, r.JetStream.Conn(), info, snapshot); err != nil {
		return err
	}
	return r.replicate(ctx, info)
}

// replicate adds a restored stream's replicas, and waits until they have caught up. This is a separate step because, if
// a stream is restored with its replicas, NATS reports them as current while they are still empty.
func (r *restore) replicate(ctx context.Context, info streamInfo) error {
	if r.Replicas > 1 {
		info.Config.Replicas = r.Replicas
		if _, err := r.JetStream.UpdateStream(ctx, info.Config); err != nil {
			return err
		}
	}
	retries := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(20*time.Millisecond),
		backoff.WithMaxInterval(time.Second),
		backoff.WithMaxElapsedTime(replicationTimeout),
	)
	return backoff.Retry(func() error {
		attempt, cancel := context.WithTimeout(ctx, streamInfoTimeout)
		defer cancel()
		stream, err := r.JetStream.Stream(attempt, info.Config.Name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return backoff.Permanent(err)
		}
		if err != nil {
			return err
		}
		restored := stream.CachedInfo()
		if r.Replicas > 1 && !hasCurrentReplicas(restored.Cluster, r.Replicas) {
			return errors.New("its replicas have not caught up")
		}
		if restored.State.LastSeq != info.State.LastSeq {
			return backoff.Permanent(fmt.Errorf("it ends at position %d, and the backup's at %d", restored.State.LastSeq, info.State.LastSeq))
		}
		return nil
	}, backoff.WithContext(retries, ctx))
}

// hasCurrentReplicas reports whether a stream has the wanted number of replicas, counting its leader, and all are up to date.
func hasCurrentReplicas(cluster *jetstream.ClusterInfo, want int) bool {
	if cluster == nil || cluster.Desired != nil || len(cluster.Replicas) < want-1 {
		return false
	}
	return !slices.ContainsFunc(cluster.Replicas, func(peer *jetstream.PeerInfo) bool { return !peer.Current })
}
