package journal

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"
)

// KeyringOf returns the id of the keyring that a log was created with.
func KeyringOf(config jetstream.StreamConfig) string { return config.Metadata[keyringMetadata] }

// Inspect finds the log for reading. Unlike Open it never creates one, and takes it whatever its keys.
func Inspect(ctx context.Context, js jetstream.JetStream) (*Journal, error) {
	stream, err := js.Stream(ctx, Stream)
	if err != nil {
		return nil, err
	}
	return &Journal{js: js, stream: stream}, nil
}
