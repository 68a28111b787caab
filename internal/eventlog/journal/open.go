package journal

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// The stream's metadata has the id of its keyring and, for a process that has only some keys, a mark of each.
const keyringMetadata, keyMetadata = "remit.keyring", "remit.key."

var (
	// ErrMissing means that the log has not been created, or has no marks yet.
	ErrMissing = errors.New("the log has not been set up")
	// ErrOtherKeys means that the log's digests and sealed keys would mean nothing.
	ErrOtherKeys = fmt.Errorf("the stream %s was written with other keys: restore the keys folder that belongs to it", Stream)
)

// Open finds the log of a keyring, or creates it.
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
	} else if stream.CachedInfo().Config.Metadata[keyringMetadata] != keyringID {
		return nil, ErrOtherKeys
	}
	return &Journal{js: js, stream: stream}, nil
}

// Find is Open for a process that creates nothing, and has only the keys with these marks.
func Find(ctx context.Context, js jetstream.JetStream, marks map[string]string) (*Journal, error) {
	stream, err := js.Stream(ctx, Stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, ErrMissing
	} else if err != nil {
		return nil, fmt.Errorf("open the stream %s: %w", Stream, err)
	}
	for name, mark := range marks {
		if recorded := stream.CachedInfo().Config.Metadata[keyMetadata+name]; recorded == "" {
			return nil, ErrMissing
		} else if recorded != mark {
			return nil, fmt.Errorf("this process's %s.key is damaged or out of date: %w", name, ErrOtherKeys)
		}
	}
	return &Journal{js: js, stream: stream}, nil
}
