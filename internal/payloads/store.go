// Package payloads keeps what must not go into the log: encrypted, and only for as long as each entry's lifetime.
package payloads

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/keyring"
)

// The streams that hold a Store.
const (
	Stream            = "REMIT_PAYLOADS"
	SigningKeysStream = "REMIT_SIGNING_KEYS"
)

const (
	// Forever is the lifetime of an entry that is kept until it is deleted.
	Forever time.Duration = 0
	// MaxBytes bounds an entry.
	MaxBytes = 4 << 20
	// partBytes keeps a message below a server's default max_payload.
	partBytes = 512 << 10

	ownerHeader = "Remit-Owner"
	saltHeader  = "Remit-Salt"
)

// ErrGone means that an entry's lifetime is over, or that it was deleted.
var ErrGone = errors.New("the payload is no longer kept")

// Kind says what an entry is.
type Kind string

// The kinds of entry.
const (
	Arguments    Kind = "arguments"
	CallNotes    Kind = "call_notes"
	FreezeReason Kind = "freeze_reason"
	SigningKey   Kind = "signing_key"
)

// Notes is the content of a CallNotes entry, as JSON.
type Notes struct {
	Error       string `json:"error,omitempty"`
	RollbackRef string `json:"rollback_ref,omitempty"`
}

// Owner says whose an entry is. It is stored in the clear, so that entries can be found, and is bound to the content.
type Owner struct {
	Kind Kind `json:"kind"`
	// ID is that of the call, freeze or key.
	ID     string `json:"id"`
	Tenant string `json:"tenant,omitempty"`
	RunID  string `json:"run_id,omitempty"`
	User   string `json:"user,omitempty"`
}

// OwnerOf is the owner of an entry about a call.
func OwnerOf(kind Kind, call *events.Call) Owner {
	return Owner{Kind: kind, ID: call.CallID, Tenant: call.Tenant, RunID: call.RunID, User: call.User}
}

// Store is a JetStream stream of sealed entries. An entry is found by the reference that Put returns, which is
// the positions of its parts; so the stream has one subject however many entries it holds.
type Store struct {
	js      jetstream.JetStream
	stream  jetstream.Stream
	subject string
	key     keyring.Key
}

// Open finds the store in a stream, or creates it.
func Open(ctx context.Context, js jetstream.JetStream, name string, key keyring.Key, replicas int) (*Store, error) {
	subject := strings.Replace(strings.ToLower(name), "_", ".", 1)
	stream, err := js.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = js.CreateStream(ctx, jetstream.StreamConfig{
			Name: name, Subjects: []string{subject}, Storage: jetstream.FileStorage, Replicas: replicas,
			Discard: jetstream.DiscardNew, AllowMsgTTL: true,
		})
	}
	if err != nil {
		return nil, fmt.Errorf("open the stream %s: %w", name, err)
	}
	return &Store{js: js, stream: stream, subject: subject, key: key}, nil
}

// Put seals content, and returns its reference once it is durable. Lifetimes are rounded up to whole seconds.
func (s *Store) Put(ctx context.Context, owner Owner, content []byte, lifetime time.Duration) (ref string, err error) {
	if len(content) > MaxBytes {
		return "", fmt.Errorf("a payload is larger than %d bytes", MaxBytes)
	}
	label, err := json.Marshal(owner)
	if err != nil {
		return "", err
	}
	var options []jetstream.PublishOpt
	if lifetime != Forever {
		options = append(options, jetstream.WithMsgTTL((lifetime + time.Second - 1).Truncate(time.Second)))
	}
	salt := rand.Text()
	sealed := s.cipher(salt).Seal(nil, nil, content, label) // this cipher draws its own random nonce
	var positions []string
	for part := range slices.Chunk(sealed, partBytes) {
		header := nats.Header{ownerHeader: {string(label)}, saltHeader: {salt}}
		ack, err := s.js.PublishMsg(ctx, &nats.Msg{Subject: s.subject, Header: header, Data: part}, options...)
		if err != nil {
			return "", fmt.Errorf("store a payload: %w", err)
		}
		positions = append(positions, strconv.FormatUint(ack.Sequence, 10))
	}
	return strings.Join(positions, ","), nil
}

// Get returns an entry's content, if it is of this kind and id.
func (s *Store) Get(ctx context.Context, ref string, kind Kind, id string) ([]byte, error) {
	var sealed []byte
	var header nats.Header
	for position := range strings.SplitSeq(ref, ",") {
		part, err := s.part(ctx, position, kind, id)
		if err != nil {
			return nil, err
		}
		sealed, header = append(sealed, part.Data...), part.Header
	}
	content, err := s.cipher(header.Get(saltHeader)).Open(nil, nil, sealed, []byte(header.Get(ownerHeader)))
	if err != nil {
		return nil, fmt.Errorf("payload %s was altered, or sealed with another key", ref)
	}
	return content, nil
}

// Delete overwrites an entry on disk, if it is of this kind and id and is still there.
func (s *Store) Delete(ctx context.Context, ref string, kind Kind, id string) error {
	for position := range strings.SplitSeq(ref, ",") {
		part, err := s.part(ctx, position, kind, id)
		if err == nil {
			err = s.stream.SecureDeleteMsg(ctx, part.Sequence)
		}
		if err != nil && !errors.Is(err, ErrGone) {
			return err
		}
	}
	return nil
}

func (s *Store) part(ctx context.Context, position string, kind Kind, id string) (*jetstream.RawStreamMsg, error) {
	sequence, err := strconv.ParseUint(position, 10, 64)
	if err != nil {
		return nil, fmt.Errorf("%q is no payload reference", position)
	}
	part, err := s.stream.GetMsg(ctx, sequence)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, ErrGone
	} else if err != nil {
		return nil, fmt.Errorf("read a payload: %w", err)
	}
	var owner Owner
	if json.Unmarshal([]byte(part.Header.Get(ownerHeader)), &owner) != nil || owner.Kind != kind || owner.ID != id {
		return nil, ErrGone // the stream was made anew, and the position is now another entry's
	}
	return part, nil
}

// cipher is AES-256-GCM under a key of the entry's own, so no number of entries wears a key out.
func (s *Store) cipher(salt string) cipher.AEAD {
	block, _ := aes.NewCipher(s.key.Derive(salt)) // the length is right
	sealer, _ := cipher.NewGCMWithRandomNonce(block)
	return sealer
}
