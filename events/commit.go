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
	// FormatVersion is the v of the commits that this package writes and reads.
	FormatVersion = 1
	// MaxCommitBytes bounds a commit.
	MaxCommitBytes = 512 << 10
	// MaxDataBytes bounds an event's data, so that any event fits in a commit by itself.
	MaxDataBytes = MaxCommitBytes - headerRoom - envelopeRoom

	// These are the most that a commit needs beside its events, and an event beside its data.
	headerRoom, envelopeRoom = 256, 256
)

// Stored events are written by Remit and covered by hashes, so looking for duplicate keys would only cost time.
var skipDuplicateCheck = jsontext.AllowDuplicateNames(true)

// Hash is a SHA-256 hash. JSON has it in base64.
type Hash = tlog.Hash

// Header is a commit's metadata.
type Header struct {
	V       int    `json:"v"`
	Subject string `json:"subject"`
	// Prev is the hash of the writer's previous commit, and zero in its first.
	Prev Hash `json:"prev"`
	// ReadTo is the last position that the writer had read.
	ReadTo uint64    `json:"read_to"`
	Time   time.Time `json:"time"`
}

// Commit is one message of the log: events of one writer, stored all or not at all. It is safe for concurrent reads.
type Commit struct {
	Header
	// Position is the commit's place in the log, from 1.
	Position uint64
	// Hash is the RFC 6962 root over the header and then each event, as stored.
	Hash Hash
	// Bytes is the commit as stored, and Stored each event in it.
	Bytes  []byte
	Stored []jsontext.Value

	events func() ([]Event, error)
}

// At returns a new commit as it is once it has been stored at a position.
func (c *Commit) At(position uint64) *Commit {
	placed := *c
	placed.Position = position
	return &placed
}

// Events decodes the commit's events, once.
func (c *Commit) Events() ([]Event, error) { return c.events() }

// StoredData returns the data of the commit's event at an index, as stored.
func (c *Commit) StoredData(index int) []byte {
	_, _, _, data, _ := cutEnvelope(c.Stored[index])
	return data
}

// Each calls fold with each event, until one fails.
func (c *Commit) Each(fold func(Event) error) error {
	decoded, err := c.Events()
	for i := 0; i < len(decoded) && err == nil; i++ {
		err = fold(decoded[i])
	}
	return err
}

// drafts holds buffers for the events of a commit that is being made.
var drafts = sync.Pool{New: func() any { return new([]byte) }}

// NewCommit encodes as many of the events as fit in a commit, and at least one. Its Events are these, and are not decoded again.
func NewCommit(writer Service, prev Hash, readTo uint64, pending []Event) (commit *Commit, rest []Event, err error) {
	draft, _ := drafts.Get().(*[]byte)
	defer drafts.Put(draft)
	*draft = (*draft)[:0]
	stored, named := make([]jsontext.Value, 0, len(pending)), make([]Event, 0, len(pending))
	size, idPrefix, source := headerRoom, hex.EncodeToString(prev[:8])+"-", "remit/"+string(writer)
	for i, event := range pending {
		event.ID = idPrefix + strconv.Itoa(i)
		start := len(*draft)
		if *draft, err = appendEvent(*draft, source, event); err != nil {
			return nil, nil, err
		}
		written := (*draft)[start:]
		if size+len(written)+1 > MaxCommitBytes {
			break
		}
		event.encoded = nil
		stored, named, size = append(stored, written), append(named, event), size+len(written)+1
	}
	if len(stored) == 0 {
		return nil, nil, errors.New("a commit needs an event")
	}
	header := Header{V: FormatVersion, Subject: writer.Subject(), Prev: prev, ReadTo: readTo, Time: pending[len(stored)-1].Time}
	if commit, err = assemble(header, stored, size); err == nil {
		commit.events = func() ([]Event, error) { return named, nil }
	}
	return commit, pending[len(stored):], err
}

// ParseCommit reads the commit at a position. It accepts only the exact bytes that NewCommit writes,
// so that no byte of a commit is outside its hash.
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

// span is where a JSON value lies, which spares a copy of it.
type span struct{ start, end int64 }

func (s *span) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	value, err := decoder.ReadValue()
	s.start, s.end = decoder.InputOffset()-int64(len(value)), decoder.InputOffset()
	return err
}

// assemble copies each stored event into the commit's bytes, and points it there.
func assemble(header Header, stored []jsontext.Value, size int) (*Commit, error) {
	metadata, err := json.Marshal(header)
	if err != nil {
		return nil, err
	}
	var tree tree
	tree.add(tlog.RecordHash(metadata))
	data := append(make([]byte, 0, size), metadata[:len(metadata)-1]...)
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
	return &Commit{Header: header, Hash: tree.root(), Bytes: append(data, "]}"...), Stored: stored, events: sync.OnceValues(decode)}, nil
}
