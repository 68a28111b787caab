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
	// catchUpPatience is how long a stream's replicas may take to copy it from the server that it was restored to.
	catchUpPatience = time.Hour
	// leaderPatience is for one question, which is lost if the stream has no leader yet.
	leaderPatience = 2 * time.Second
)

// Target is where a backup is restored to.
type Target struct {
	JetStream jetstream.JetStream
	Replicas  int
	Keys      KeyPaths
	// NothingLost is the operator's word that nothing was decided after the backup, as in a planned move.
	NothingLost bool
	// Marks are those of the target's data folder, or nil.
	Marks *watermark.File
	// Reached and Revocations are what is known of the log that was lost.
	Reached     uint64
	Revocations []*events.KeyRevoked
}

// CheckKeys returns the error with which Restore would refuse the keys that are already there.
func (f *File) CheckKeys(paths KeyPaths) error {
	_, err := f.keys.missingAt(paths)
	return err
}

// Restore fills a target that has no log and no other keys, and verifies the log there. Unless nothing is lost,
// it records the loss of what came after the backup, and returns what that has done.
// Remit does not start on what a failure leaves, and another Restore replaces it.
func (f *File) Restore(ctx context.Context, target Target) (*recovery.Report, error) {
	r := &restore{File: f, Target: target, id: rand.Text()}
	missingKeys, err := f.keys.missingAt(target.Keys)
	if err != nil {
		return nil, err
	}
	if target.NothingLost && target.Reached > f.manifest.Commits {
		return nil, fmt.Errorf("something is lost: the backup ends at position %d, and the log had reached %d", f.manifest.Commits, target.Reached)
	}
	if err := r.claim(ctx); err != nil {
		return nil, err
	}
	var report *recovery.Report
	if err = r.fill(ctx, missingKeys); err == nil {
		report, err = r.release(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; the restore has not finished, and can be run again", err)
	}
	return report, nil
}

type restore struct {
	*File
	Target
	// id tells this restore from another into the same target.
	id string
}

// head is the backup's, without what tied it to its own servers.
func (r *restore) head(stream string) streamHead {
	head := r.manifest.Streams[stream]
	head.Config.Replicas, head.Config.Placement = 1, nil
	return head
}

func (r *restore) fill(ctx context.Context, missingKeys map[string][]byte) error {
	if err := writeKeys(missingKeys); err != nil {
		return err
	}
	for _, name := range besideLog {
		if err := r.replace(ctx, name, r.head(name)); err != nil {
			return fmt.Errorf("restore the stream %s: %w", name, err)
		}
	}
	log := unfinished(r.head(journal.Stream))
	if err := r.replace(ctx, journal.Stream, log); err != nil {
		return fmt.Errorf("restore the stream %s: %w", journal.Stream, err)
	}
	if root, err := verifyLog(ctx, r.JetStream, r.keys.ring, log.State.LastSeq); err != nil {
		return err
	} else if root != r.manifest.Root {
		return errors.New("the restored log does not have the root that the backup names")
	}
	return nil
}

// replace only deletes a stream that the backup lacks.
func (r *restore) replace(ctx context.Context, name string, head streamHead) error {
	if err := r.JetStream.DeleteStream(ctx, name); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	if _, held := r.manifest.Streams[name]; !held {
		return nil
	}
	snapshot, err := r.archive.Open(streamsFolder + name)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	if err := upload(ctx, r.JetStream.Conn(), head, snapshot); err != nil {
		return err
	}
	return r.replicate(ctx, head)
}

// replicate is a step of its own, since the replicas of a stream that is restored with them count as current while they are empty.
func (r *restore) replicate(ctx context.Context, head streamHead) error {
	name, last := head.Config.Name, head.State.LastSeq
	if head.Config.Replicas = r.Replicas; r.Replicas > 1 {
		if _, err := r.JetStream.UpdateStream(ctx, head.Config); err != nil {
			return err
		}
	}
	pauses := backoff.NewExponentialBackOff(backoff.WithInitialInterval(20*time.Millisecond), backoff.WithMaxInterval(time.Second), backoff.WithMaxElapsedTime(catchUpPatience))
	return backoff.Retry(func() error {
		attempt, cancel := context.WithTimeout(ctx, leaderPatience)
		defer cancel()
		stream, err := r.JetStream.Stream(attempt, name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return backoff.Permanent(err)
		} else if err != nil {
			return err
		}
		info := stream.CachedInfo()
		if r.Replicas > 1 && (info.Cluster == nil || info.Cluster.Desired != nil || len(info.Cluster.Replicas) < r.Replicas-1 ||
			slices.ContainsFunc(info.Cluster.Replicas, func(peer *jetstream.PeerInfo) bool { return !peer.Current })) {
			return errors.New("its replicas have not caught up")
		} else if info.State.LastSeq != last {
			return backoff.Permanent(fmt.Errorf("it ends at position %d, and the backup's at %d", info.State.LastSeq, last))
		}
		return nil
	}, backoff.WithContext(pauses, ctx))
}
