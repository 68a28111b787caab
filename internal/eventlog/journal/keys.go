package journal

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/internal/secrets/keyring"
)

// KeyringOf returns what a log's stream records of its keyring.
func KeyringOf(config jetstream.StreamConfig) keyring.Record {
	record := keyring.Record{ID: config.Metadata[keyringMetadata], Fingerprints: map[string]string{}}
	for name, fingerprint := range config.Metadata {
		if name, isFingerprint := strings.CutPrefix(name, keyMetadata); isFingerprint {
			record.Fingerprints[name] = fingerprint
		}
	}
	return record
}

// ReadKeyring returns what the log in a server records of its keyring. The record is empty if there is no log.
func ReadKeyring(ctx context.Context, js jetstream.JetStream) (keyring.Record, error) {
	stream, err := js.Stream(ctx, Stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return keyring.Record{}, nil
	} else if err != nil {
		return keyring.Record{}, fmt.Errorf("open the stream %s: %w", Stream, err)
	}
	return KeyringOf(stream.CachedInfo().Config), nil
}

// RecordKeyring stores a keyring's record in the stream's metadata, so that Open and Find accept no other keys.
func RecordKeyring(ctx context.Context, js jetstream.JetStream, record keyring.Record) error {
	stream, err := js.Stream(ctx, Stream)
	if err != nil {
		return fmt.Errorf("open the stream %s: %w", Stream, err)
	}
	config := stream.CachedInfo().Config
	if KeyringOf(config).Equal(record) {
		return nil
	}
	config.Metadata = map[string]string{}
	maps.Copy(config.Metadata, stream.CachedInfo().Config.Metadata)
	config.Metadata[keyringMetadata] = record.ID
	for name, fingerprint := range record.Fingerprints {
		config.Metadata[keyMetadata+name] = fingerprint
	}
	if _, err := js.UpdateStream(ctx, config); err != nil {
		return fmt.Errorf("record the keys in the stream %s: %w", Stream, err)
	}
	return nil
}
