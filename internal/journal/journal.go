// Package journal keeps the log in a JetStream stream: it appends commits behind a fence, and reads them in order.
package journal

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/events"
)

const (
	// Stream is the name of the log's stream.
	Stream = "REMIT_LOG"
	// Everything is the filter for the commits of all writers.
	Everything = "remit.log.>"

	keyringMetadata = "remit.keyring"
)

// Journal is the log. It is safe for concurrent use.
type Journal struct {
	js     jetstream.JetStream
	stream jetstream.Stream
	tail   atomic.Pointer[tail] // nil while nobody follows the log
	joins  sync.Mutex
	ends   sync.Map // of *end, by filter
}

// Open finds the log, or creates it. It refuses a stream that could lose commits, and one that was
// created with another keyring, under which its digests and sealed keys would mean nothing.
func Open(ctx context.Context, js jetstream.JetStream, keyringID string, replicas int) (*Journal, error) {
	stream, err := js.Stream(ctx, Stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = js.CreateStream(ctx, jetstream.StreamConfig{
			Name: Stream, Subjects: []string{Everything}, Storage: jetstream.FileStorage, Replicas: replicas,
			Discard: jetstream.DiscardNew, DenyDelete: true, DenyPurge: true,
			Metadata: map[string]string{keyringMetadata: keyringID},
		})
	}
	if err != nil {
		return nil, fmt.Errorf("open the stream %s: %w", Stream, err)
	}
	config := stream.CachedInfo().Config
	if fault := unsafeSetting(config); fault != "" {
		return nil, fmt.Errorf("the stream %s could lose commits: it %s", Stream, fault)
	}
	if config.Metadata[keyringMetadata] != keyringID {
		return nil, fmt.Errorf("the stream %s was written with other keys: restore the keys folder that belongs to it", Stream)
	}
	return &Journal{js: js, stream: stream}, nil
}

func unsafeSetting(config jetstream.StreamConfig) string {
	switch {
	case config.Storage != jetstream.FileStorage || config.PersistMode != jetstream.DefaultPersistMode:
		return "acknowledges what is only in memory"
	case !config.DenyDelete || !config.DenyPurge || config.AllowRollup:
		return "allows deleting, purging or rolling up"
	case config.Retention != jetstream.LimitsPolicy || config.MaxAge > 0 || config.AllowMsgTTL || config.MaxMsgsPerSubject > 0:
		return "lets messages expire"
	case config.Discard != jetstream.DiscardNew:
		return "discards old messages when it is full"
	default:
		return ""
	}
}

// At returns the commit at a position.
func (j *Journal) At(ctx context.Context, position uint64) (*events.Commit, error) {
	message, err := j.stream.GetMsg(ctx, position)
	if err != nil {
		return nil, err
	}
	return j.parse(position, message.Subject, message.Data)
}
