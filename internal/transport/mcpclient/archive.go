package mcpclient

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"strings"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// ArchiveBucket is the name of the NATS key-value bucket that holds the archive.
	ArchiveBucket = "REMIT_MCP_DEFINITIONS"
	// MaxArchiveBytes limits the total size of the archived definitions.
	//remit:limit MCP and hooks | bytes | All definitions that are kept | Further ones are not kept
	MaxArchiveBytes = 256 << 20
)

// Archive stores definitions by their hash, so that an operator can see which definition a pin refers to when its
// server is down or has changed it. No decision depends on the archive, so its failures are only logged.
type Archive struct {
	JetStream jetstream.JetStream
	Replicas  int

	// known caches definitions by hash. Its values are json.RawMessage.
	known sync.Map
}

func keyOf(hash string) string { return strings.TrimPrefix(hash, "sha256:") }

// Open finds the archive's bucket, or creates it.
func (a *Archive) Open(ctx context.Context) (jetstream.KeyValue, error) {
	bucket, err := a.JetStream.KeyValue(ctx, ArchiveBucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		config := jetstream.KeyValueConfig{Bucket: ArchiveBucket, MaxBytes: MaxArchiveBytes, Replicas: a.Replicas}
		return a.JetStream.CreateKeyValue(ctx, config)
	}
	return bucket, err
}

// Keep stores a definition, unless this process has already stored it. One from which a secret was removed no longer
// matches its hash, so only this process finds it again.
func (a *Archive) Keep(ctx context.Context, d *Definition) {
	previous, _ := a.known.Swap(d.Hash, d.JSON)
	if known, _ := previous.(json.RawMessage); bytes.Equal(known, d.JSON) {
		return
	}
	bucket, err := a.Open(ctx)
	if err == nil {
		_, err = bucket.Put(ctx, keyOf(d.Hash), d.JSON)
	}
	if err != nil {
		slog.Warn("an MCP definition could not be stored, so after a restart a review cannot show how it has changed", "cause", err)
	}
}

// Find returns the definition with the given hash, or nil. It ignores a stored value that does not match its hash.
func (a *Archive) Find(ctx context.Context, hash string) json.RawMessage {
	if known, ok := a.known.Load(hash); ok {
		definition, _ := known.(json.RawMessage)
		return definition
	}
	bucket, err := a.JetStream.KeyValue(ctx, ArchiveBucket)
	if err != nil {
		return nil
	}
	entry, err := bucket.Get(ctx, keyOf(hash))
	if err != nil || HashOf(entry.Value()) != hash {
		return nil
	}
	a.known.Store(hash, json.RawMessage(entry.Value()))
	return entry.Value()
}
