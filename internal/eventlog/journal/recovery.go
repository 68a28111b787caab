package journal

import (
	"context"
	"errors"
	"maps"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/events"
)

// These are for `remit recover` and `remit restore`, while no service runs.

// Salvage calls visit with every commit that the stream can still give, in order, and returns the stream's last position.
func (j *Journal) Salvage(ctx context.Context, visit func(*events.Commit) error) (last uint64, err error) {
	state, err := j.state(ctx)
	for position := max(state.FirstSeq, 1); err == nil && position <= state.LastSeq; position++ {
		var commit *events.Commit
		if commit, err = j.At(ctx, position); err == nil {
			err = visit(commit)
		} else if _, damaged := errors.AsType[*events.Damage](j.unreadable(position, err)); damaged {
			err = nil
		}
	}
	return state.LastSeq, err
}

// Config is the stream's configuration, as it was when the journal was opened.
func (j *Journal) Config() jetstream.StreamConfig { return j.stream.CachedInfo().Config }

// Replace deletes the log's stream, and makes an empty one. That names no keyring, so Remit does not start on it until Reopen.
func Replace(ctx context.Context, js jetstream.JetStream, config jetstream.StreamConfig) (*Journal, error) {
	if err := js.DeleteStream(ctx, Stream); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, err
	}
	config.Metadata = nil
	stream, err := js.CreateStream(ctx, config)
	return &Journal{js: js, stream: stream}, err
}

// Reopen gives the stream a configuration, and names the recovery that the log has just been through.
func (j *Journal) Reopen(ctx context.Context, config jetstream.StreamConfig, recovery string) error {
	config.Metadata = maps.Clone(config.Metadata)
	config.Metadata[RecoveryMetadata] = recovery
	_, err := j.js.UpdateStream(ctx, config)
	return err
}
