package journal

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// The stream's metadata holds the id of its keyring. It also holds a fingerprint of each key file, so that a process
// with only some of the files can check them.
const keyringMetadata, keyMetadata = "remit.keyring", "remit.key."

var (
	// ErrMissing means that the log has not been created, or has no fingerprints of its keys yet.
	ErrMissing = errors.New("the log has not been set up")
	// ErrOtherKeys means that this process's keys cannot read the log's digests and sealed keys.
	ErrOtherKeys = fmt.Errorf("the stream %s was written with other keys: restore the keys folder that belongs to it", Stream)
)

// Open finds the log, or creates it. It returns ErrOtherKeys if the log belongs to another keyring.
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
	if stream.CachedInfo().Config.Metadata[keyringMetadata] != keyringID {
		return nil, ErrOtherKeys
	}
	return &Journal{js: js, stream: stream}, nil
}

// Find opens an existing log for a process that has only some of the key files, and checks their fingerprints.
func Find(ctx context.Context, js jetstream.JetStream, fingerprints map[string]string) (*Journal, error) {
	stream, err := js.Stream(ctx, Stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, ErrMissing
	}
	if err != nil {
		return nil, fmt.Errorf("open the stream %s: %w", Stream, err)
	}
	for name, fingerprint := range fingerprints {
		recorded := stream.CachedInfo().Config.Metadata[keyMetadata+name]
		if recorded == "" {
			return nil, ErrMissing
		}
		if recorded != fingerprint {
			return nil, fmt.Errorf("this process's %s.key is damaged or out of date: %w", name, ErrOtherKeys)
		}
	}
	return &Journal{js: js, stream: stream}, nil
}
