// Package backup copies the log, the payloads and the keys into one file, and out of it into a NATS server that has no log.
package backup

import (
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
)

// FormatVersion is that of the file: a ZIP archive of uncompressed entries, of which the manifest is written last.
const FormatVersion = 1

const (
	manifestEntry = "manifest.json"
	rootKeyEntry  = "root.key"
	keysFolder    = "keys/"
	streamsFolder = "streams/"

	maxManifestBytes = 1 << 20

	// definitionsStream is made on its first use, so a backup may lack it.
	definitionsStream = "KV_" + mcpclient.ArchiveBucket
)

// besideLog is the other streams. Each is copied after those that refer to it, and so holds all that their copies refer to.
var besideLog = []string{payloads.Stream, payloads.KeysStream, payloads.SigningKeysStream, definitionsStream}

// allStreams is in the order of a backup.
var allStreams = append([]string{journal.Stream}, besideLog...)

// Summary says what a backup holds.
type Summary struct {
	// TakenAt is when it began. It holds every decision that had been answered by then.
	TakenAt time.Time   `json:"taken_at"`
	Commits uint64      `json:"commits"`
	Root    events.Hash `json:"root"`
	// HasRootKey is false if there was no such file.
	HasRootKey bool `json:"has_root_key"`
}

type manifest struct {
	Format int `json:"remit_backup"`
	Summary
	Streams map[string]streamHead `json:"streams"`
	// SHA256 has the hash of every other entry, by its name.
	SHA256 map[string]string `json:"sha256"`
}

// streamHead is what NATS says of a stream with its snapshot, and must be told with its restore.
type streamHead struct {
	Config jetstream.StreamConfig `json:"config"`
	State  jetstream.StreamState  `json:"state"`
}
