package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"strings"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// ArchiveBucket is the name of the key-value bucket.
	ArchiveBucket = "REMIT_MCP_DEFINITIONS"
	// MaxArchiveBytes bounds the definitions that are kept.
	MaxArchiveBytes = 256 << 20
)

// Archive keeps definitions by their hash, so that a pin can be shown as what it stands for when its server is down
// or has changed. No decision rests on it, and so its failures are only logged.
type Archive struct {
	JetStream jetstream.JetStream
	Replicas  int

	known sync.Map
}

func keyOf(hash string) string { return strings.TrimPrefix(hash, "sha256:") }

// Open finds the archive's bucket, or creates it.
func (a *Archive) Open(ctx context.Context) (jetstream.KeyValue, error) {
	bucket, err := a.JetStream.KeyValue(ctx, ArchiveBucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		return a.JetStream.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: ArchiveBucket, MaxBytes: MaxArchiveBytes, Replicas: a.Replicas})
	}
	return bucket, err
}

// Keep stores a definition, unless it has done so before.
func (a *Archive) Keep(ctx context.Context, d *Definition) {
	if _, known := a.known.LoadOrStore(d.Hash, d.JSON); known {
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

// Find returns the definition with a hash, or nil.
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
