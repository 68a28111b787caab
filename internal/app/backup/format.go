// Package backup copies the log, the payloads and the keys into one file, and restores that file into a NATS server that
// has no log. Package app calls it for `remit backup` and `remit restore`.
//
//	format.go      the layout of the file
//	write.go       Write makes a backup
//	open.go        Open reads and checks one
//	restore.go     File.Restore fills a server from it
//	claim.go       what keeps Remit from starting on an unfinished restore
//	snapshot.go    a client for JetStream's stream snapshots
//	keys.go        reading and writing the key files
//	encryption.go  optional encryption with age
//	verify.go      the check of the log that both a backup and a restore make
package backup

import (
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
)

// FormatVersion is the version of the file's format. A backup is a ZIP archive of uncompressed entries. The manifest is
// written last, so a file that has one is complete.
const FormatVersion = 1

const (
	// These are the names of the archive's entries.
	manifestEntry = "manifest.json"
	rootKeyEntry  = "root.key"
	keysFolder    = "keys/"
	streamsFolder = "streams/"

	// maxManifestBytes limits the manifest that Open reads into memory.
	maxManifestBytes = 1 << 20

	// definitionsStream holds the definitions of MCP tools. It is created on first use, so a backup may lack it.
	definitionsStream = "KV_" + mcpclient.ArchiveBucket
)

// otherStreams lists every stream but the log. Each is copied after the streams that refer to it, so its copy has
// everything that their copies refer to, even while Remit is running.
var otherStreams = []string{payloads.Stream, payloads.KeysStream, payloads.SigningKeysStream, definitionsStream}

// allStreams lists the streams in the order in which a backup copies them.
var allStreams = append([]string{journal.Stream}, otherStreams...)

// Summary says what a backup holds.
type Summary struct {
	// TakenAt is when the backup began. It holds every decision that had been answered by then.
	TakenAt time.Time   `json:"taken_at"`
	Commits uint64      `json:"commits"`
	Root    events.Hash `json:"root"`
	// HasRootKey is false if the root key's file did not exist.
	HasRootKey bool `json:"has_root_key"`
}

// manifest is the content of manifest.json.
type manifest struct {
	Format int `json:"remit_backup"`
	Summary
	Streams map[string]streamInfo `json:"streams"`
	// SHA256 has the hash of every other entry, by its name.
	SHA256 map[string]string `json:"sha256"`
}

// streamInfo is the description that NATS sends with a stream's snapshot, and needs again to restore it.
type streamInfo struct {
	Config jetstream.StreamConfig `json:"config"`
	State  jetstream.StreamState  `json:"state"`
}
