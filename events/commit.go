package events

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"
)

const (
	// FormatVersion is the version of the commit format that this package writes and reads.
	FormatVersion = 1
	// MaxCommitBytes limits the size of a stored commit.
	MaxCommitBytes = 512 << 10
	// MaxDataBytes limits the size of an event's encoded data, so that any single event fits in a commit.
	MaxDataBytes = MaxCommitBytes - maxHeaderBytes - maxEnvelopeBytes

	// maxHeaderBytes is the space that a commit needs in addition to its events.
	maxHeaderBytes = 256
	// maxEnvelopeBytes is the space that an event needs in addition to its data.
	maxEnvelopeBytes = 256
)

// skipDuplicateCheck turns off the decoder's check for duplicate names. Stored events are written by Remit and covered
// by hashes, so the check would only cost time.
var skipDuplicateCheck = jsontext.AllowDuplicateNames(true)

// Hash is a SHA-256 hash. It is written to JSON in base64.
type Hash = tlog.Hash

// Header is a commit's metadata.
type Header struct {
	// V is the commit's FormatVersion.
	V int `json:"v"`
	// Subject is the NATS subject of the service that wrote the commit.
	Subject string `json:"subject"`
	// Prev is the hash of the same writer's previous commit. It is zero in a writer's first commit.
	Prev Hash `json:"prev"`
	// ReadTo is the last position of the log that the writer had read.
	ReadTo uint64 `json:"read_to"`
	// Time is the time of the commit's last event.
	Time time.Time `json:"time"`
}

// Commit is one entry of the log: a batch of events from one service, stored atomically. Create one with [ParseCommit]
// or [NewCommit]. It is safe for concurrent reads.
type Commit struct {
	Header
	// Position is the commit's place in the log. The first commit has position 1.
	Position uint64
	// Hash is the RFC 6962 Merkle root of the header followed by each stored event. One event can therefore be proved
	// without revealing the others.
	Hash Hash
	// Bytes is the commit as it is stored.
	Bytes []byte
	// Stored holds the stored JSON of each event, as slices of Bytes.
	Stored []jsontext.Value

	events func() ([]Event, error)
}

// At returns a copy of the commit with its Position set. A writer calls it once a new commit has been stored.
func (c *Commit) At(position uint64) *Commit {
	placed := *c
	placed.Position = position
	return &placed
}

// Events returns the commit's events. They are decoded once and shared between callers, so they must not be modified.
// It fails if an event is malformed, or has a type that this version of the package does not know.
func (c *Commit) Events() ([]Event, error) { return c.events() }

// StoredData returns the stored JSON of the data of the event at an index, without its envelope.
func (c *Commit) StoredData(index int) []byte {
	_, _, _, data, _ := cutEnvelope(c.Stored[index])
	return data
}

// Each calls fold with each event in order, and stops at the first error.
func (c *Commit) Each(fold func(Event) error) error {
	decoded, err := c.Events()
	for i := 0; i < len(decoded) && err == nil; i++ {
		err = fold(decoded[i])
	}
	return err
}

// eventBuffers pools the buffers into which NewCommit encodes events.
var eventBuffers = sync.Pool{New: func() any { return new([]byte) }}

// NewCommit builds a commit from as many of the pending events as fit, and returns the rest. prev is the hash of the
// writer's previous commit, and readTo is the last position that the writer has read. It fails if pending is empty.
//
// The commit's Events returns the given events with their ids set, without decoding them again.
func NewCommit(writer Service, prev Hash, readTo uint64, pending []Event) (commit *Commit, rest []Event, err error) {
	buffer, _ := eventBuffers.Get().(*[]byte)
	defer eventBuffers.Put(buffer)
	*buffer = (*buffer)[:0]
	stored := make([]jsontext.Value, 0, len(pending))
	included := make([]Event, 0, len(pending))
	size := maxHeaderBytes
	idPrefix := hex.EncodeToString(prev[:8]) + "-"
	source := "remit/" + string(writer)
	for i, event := range pending {
		event.ID = idPrefix + strconv.Itoa(i)
		start := len(*buffer)
		*buffer, err = appendEvent(*buffer, source, event)
		if err != nil {
			return nil, nil, err
		}
		written := (*buffer)[start:]
		if size+len(written)+1 > MaxCommitBytes {
			break
		}
		event.encoded = nil
		stored = append(stored, written)
		included = append(included, event)
		size += len(written) + 1 // with the comma between events
	}
	if len(stored) == 0 {
		return nil, nil, errors.New("a commit needs an event")
	}
	header := Header{V: FormatVersion, Subject: writer.Subject(), Prev: prev, ReadTo: readTo, Time: pending[len(stored)-1].Time}
	commit, err = assemble(header, stored, size)
	if err == nil {
		commit.events = func() ([]Event, error) { return included, nil }
	}
	return commit, pending[len(stored):], err
}

// ParseCommit parses the stored bytes of the commit at a position, and computes its hash. It accepts only the exact
// encoding that [NewCommit] writes, so that the hash covers every byte. Events are decoded on demand, by
// [Commit.Events].
func ParseCommit(position uint64, data []byte) (*Commit, error) {
	var parsed struct {
		Header
		Events []span `json:"events"`
	}
	if err := json.Unmarshal(data, &parsed, skipDuplicateCheck); err != nil {
		return nil, errors.New("it is not a commit")
	}
	if parsed.V != FormatVersion {
		return nil, fmt.Errorf("it has format version %d, and this version of Remit reads %d", parsed.V, FormatVersion)
	}
	stored := make([]jsontext.Value, len(parsed.Events))
	for i, event := range parsed.Events {
		stored[i] = data[event.start:event.end]
	}
	commit, err := assemble(parsed.Header, stored, len(data))
	if err != nil || !bytes.Equal(commit.Bytes, data) {
		return nil, errors.New("its bytes are not as Remit writes them")
	}
	commit.Position = position
	return commit, nil
}

// span records the offsets of a JSON value in its input, which avoids copying the value.
type span struct{ start, end int64 }

func (s *span) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	value, err := decoder.ReadValue()
	s.end = decoder.InputOffset()
	s.start = s.end - int64(len(value))
	return err
}

// assemble builds a commit's bytes and hash. It copies each stored event into the bytes, and changes the element of
// stored to refer to that copy. size is the expected length of the bytes.
func assemble(header Header, stored []jsontext.Value, size int) (*Commit, error) {
	metadata, err := json.Marshal(header)
	if err != nil {
		return nil, err
	}
	var tree tree
	tree.add(tlog.RecordHash(metadata))
	data := append(make([]byte, 0, size), metadata[:len(metadata)-1]...) // without its closing brace
	data = append(data, `,"events":[`...)
	for i, event := range stored {
		if i > 0 {
			data = append(data, ',')
		}
		data = append(data, event...)
		stored[i] = slices.Clip(data[len(data)-len(event):])
		tree.add(tlog.RecordHash(event))
	}
	decode := func() (decoded []Event, err error) {
		decoded = make([]Event, len(stored))
		for i := 0; i < len(stored) && err == nil; i++ {
			decoded[i], err = decodeEvent(stored[i])
		}
		return decoded, err
	}
	data = append(data, "]}"...)
	return &Commit{Header: header, Hash: tree.root(), Bytes: data, Stored: stored, events: sync.OnceValues(decode)}, nil
}
