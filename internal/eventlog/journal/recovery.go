package journal

import (
	"context"
	"errors"
	"maps"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/events"
)

// The functions in this file are for `remit recover` and `remit restore`, which run while no service does.

// Salvage calls visit with every commit that can still be read, in order, and returns the stream's last position.
func (j *Journal) Salvage(ctx context.Context, visit func(*events.Commit) error) (last uint64, err error) {
	state, err := j.state(ctx)
	for position := max(state.FirstSeq, 1); err == nil && position <= state.LastSeq; position++ {
		var commit *events.Commit
		commit, err = j.At(ctx, position)
		if err == nil {
			err = visit(commit)
		} else if _, damaged := errors.AsType[*events.Damage](j.unreadable(position, err)); damaged {
			err = nil
		}
	}
	return state.LastSeq, err
}

// Config is the stream's configuration, as it was when the journal was opened.
func (j *Journal) Config() jetstream.StreamConfig { return j.stream.CachedInfo().Config }

// Replace deletes the log's stream and creates an empty one. The new stream names no keyring, so Remit refuses to start
// on it until Reopen is called. An interrupted recovery therefore cannot pass for a complete log.
func Replace(ctx context.Context, js jetstream.JetStream, config jetstream.StreamConfig) (*Journal, error) {
	if err := js.DeleteStream(ctx, Stream); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, err
	}
	config.Metadata = nil
	stream, err := js.CreateStream(ctx, config)
	return &Journal{js: js, stream: stream}, err
}

// Reopen restores the stream's configuration, and records the name of the recovery that has just finished.
func (j *Journal) Reopen(ctx context.Context, config jetstream.StreamConfig, recovery string) error {
	config.Metadata = maps.Clone(config.Metadata)
	config.Metadata[RecoveryMetadata] = recovery
	_, err := j.js.UpdateStream(ctx, config)
	return err
}
