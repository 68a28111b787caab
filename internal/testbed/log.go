package testbed

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
)

// Log is an in-memory log for tests of rules. Each commit is encoded and parsed again, as a stored one would be.
type Log struct {
	Commits []*events.Commit
	// Now is the time of the next commit.
	Now time.Time
	// Version is the registry's version.
	Version uint64

	heads map[events.Service]events.Hash
}

// NewLog returns an empty log whose clock shows noon, UTC, on 30 January 2026.
func NewLog() *Log {
	return &Log{Now: time.Date(2026, time.January, 30, 12, 0, 0, 0, time.UTC), heads: map[events.Service]events.Hash{}}
}

// Append adds one commit.
func (l *Log) Append(writer events.Service, all ...events.Data) *events.Commit {
	var pending []events.Event
	for _, data := range all {
		pending = append(pending, events.Event{Time: l.Now, Data: data})
	}
	size := uint64(len(l.Commits))
	written, rest, err := events.NewCommit(writer, l.heads[writer], size, pending)
	if err != nil || len(rest) > 0 {
		panic("the events do not fit in one commit")
	}
	commit := Must(events.ParseCommit(size+1, written.Bytes))
	l.heads[writer] = commit.Hash
	l.Commits = append(l.Commits, commit)
	return commit
}

// Revision returns the registry's next version.
func (l *Log) Revision() events.Revision {
	l.Version++
	return events.Revision{Version: l.Version}
}

// Apply adds the commits that apply a policy file, and returns the last. A large policy takes several.
func (l *Log) Apply(file string) *events.Commit {
	stored := Must(Must(policyfile.Read([]byte(file))).Document.JSON())
	sum := sha256.Sum256(stored)
	chunks := slices.Collect(slices.Chunk(stored, events.MaxDataBytes/4))
	last := len(chunks) - 1
	for index, chunk := range chunks[:last] {
		l.Append(events.Registry, &events.PolicyChunk{Index: index, Text: string(chunk)})
	}
	return l.Append(events.Registry,
		&events.PolicyChunk{Index: last, Text: string(chunks[last])}, &events.PolicyApplied{Revision: l.Revision(), SHA256: hex.EncodeToString(sum[:])})
}

// CreateKey adds the commit that creates a key.
func (l *Log) CreateKey(id string, grant api.Grant) *events.Commit {
	return l.Append(events.Registry, &events.KeyCreated{Revision: l.Revision(), KeyID: id, SecretSHA256: id, Grant: grant})
}
