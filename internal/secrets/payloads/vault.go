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

	"github.com/remit-gateway/remit/internal/eventlog/leader"
	"github.com/remit-gateway/remit/internal/eventlog/watermark"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
)

const (
	// SigningKeysStream holds the Vault of the keys that sign permits.
	SigningKeysStream = "REMIT_SIGNING_KEYS"

	// partBytes keeps a message below a server's default max_payload.
	partBytes   = 512 << 10
	labelHeader = "Remit-Label"
)

// label is stored unencrypted beside an entry. It is authenticated, so changing it makes the entry unreadable.
type label struct {
	Owner
	Salt string `json:"salt"`
	// Until is zero for an entry that is kept until it is deleted.
	Until time.Time `json:"until,omitzero"`
	// Keys holds references to the sealing keys. The entry's own key is derived from them and the keyring's key.
	Keys []string `json:"keys,omitempty"`
	// Generation is the generation of the keyring's key.
	Generation int `json:"generation,omitzero"`
}

// Vault is a JetStream stream of encrypted entries. A large entry is split into parts, and its reference lists the
// parts' positions. The stream therefore needs only one subject, however many entries it holds.
type Vault struct {
	js      jetstream.JetStream
	stream  jetstream.Stream
	subject string
	masters keyring.History
	marks   *watermark.File
	// singleProcess is set if no other process deletes entries.
	singleProcess bool
}

// OpenVault finds the vault in a stream, or creates it.
func OpenVault(ctx context.Context, js jetstream.JetStream, name string, masters keyring.History, replicas int) (*Vault, error) {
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
	return &Vault{js: js, stream: stream, subject: subject, masters: masters}, nil
}

// Put stores content with no expiry, and returns its reference once it is durable.
func (v *Vault) Put(ctx context.Context, owner Owner, content []byte) (ref string, err error) {
	return v.put(ctx, label{Owner: owner}, "", content, 0)
}

// Get returns an entry's content, if it is of this kind and id.
func (v *Vault) Get(ctx context.Context, ref string, kind Kind, id string) ([]byte, error) {
	labelled, sealed, err := v.fetch(ctx, ref, kind, id)
	if err != nil {
		return nil, err
	}
	return v.open(labelled, "", sealed)
}

// IsCurrent reports whether an entry exists and is sealed under the keyring's current key.
func (v *Vault) IsCurrent(ctx context.Context, ref string, kind Kind, id string) (bool, error) {
	labelled, sealed, err := v.fetch(ctx, ref, kind, id)
	if err == nil {
		_, err = v.open(labelled, "", sealed)
	}
	if errors.Is(err, ErrGone) {
		return false, nil
	}
	return labelled.Generation == v.masters.Generation(), err
}

// put keeps an entry for its lifetime, or until it is removed if that is 0.
func (v *Vault) put(ctx context.Context, labelled label, secret string, content []byte, lifetime time.Duration) (ref string, err error) {
	if len(content) > MaxBytes {
		return "", fmt.Errorf("a payload is larger than %d bytes", MaxBytes)
	}
	labelled.Salt, labelled.Generation = rand.Text(), v.masters.Generation()
	header, err := json.Marshal(&labelled)
	if err != nil {
		return "", err
	}
	var options []jetstream.PublishOpt
	if lifetime > 0 {
		options = append(options, jetstream.WithMsgTTL(lifetime))
	}
	var positions []string
	sealed := cipherOf(v.masters[labelled.Generation], labelled.Salt+secret).Seal(nil, nil, content, header)
	for part := range slices.Chunk(sealed, partBytes) {
		ack, err := v.js.PublishMsg(ctx, &nats.Msg{Subject: v.subject, Header: nats.Header{labelHeader: {string(header)}}, Data: part}, options...)
		if err == nil {
			err = v.mark(ack.Sequence, lifetime)
		}
		if err != nil {
			return "", fmt.Errorf("store a payload: %w", err)
		}
		positions = append(positions, strconv.FormatUint(ack.Sequence, 10))
	}
	return strings.Join(positions, ","), nil
}

// storedLabel is a label with the exact bytes that were authenticated.
type storedLabel struct {
	label
	header string
}

func readLabel(header nats.Header) (found storedLabel, err error) {
	found.header = header.Get(labelHeader)
	return found, json.Unmarshal([]byte(found.header), &found.label)
}

func (v *Vault) fetch(ctx context.Context, ref string, kind Kind, id string) (labelled storedLabel, sealed []byte, err error) {
	positions, err := positionsOf(ref)
	if err != nil {
		return labelled, nil, err
	}
	for _, position := range positions {
		part, err := v.getPart(ctx, position)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return labelled, nil, ErrGone
		}
		if err != nil {
			return labelled, nil, fmt.Errorf("read a payload: %w", err)
		}
		labelled, err = readLabel(part.Header)
		if err != nil || labelled.Kind != kind || labelled.ID != id {
			return labelled, nil, ErrGone // the stream was recreated, and the position now holds another entry
		}
		sealed = append(sealed, part.Data...)
	}
	return labelled, sealed, nil
}

// getPart reads a part. In a cluster it does not take the first answer that the part is missing, which may come from a
// server that is behind.
func (v *Vault) getPart(ctx context.Context, position uint64) (*jetstream.RawStreamMsg, error) {
	part, err := v.stream.GetMsg(ctx, position)
	if !errors.Is(err, jetstream.ErrMsgNotFound) || v.stream.CachedInfo().Config.Replicas <= 1 {
		return part, err
	}
	if err := leader.Confirm(ctx, v.js, v.stream); err != nil {
		return nil, err
	}
	return v.stream.GetMsg(ctx, position)
}

// MaxSizeOf returns an upper bound on the size of the entry with a reference.
func MaxSizeOf(ref string) int { return (1 + strings.Count(ref, ",")) * partBytes }

func positionsOf(ref string) (positions []uint64, err error) {
	if ref == "" {
		return nil, ErrGone
	}
	for text := range strings.SplitSeq(ref, ",") {
		position, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("%q is not a payload reference", ref)
		}
		positions = append(positions, position)
	}
	return positions, nil
}

func (v *Vault) open(labelled storedLabel, secret string, sealed []byte) ([]byte, error) {
	master, err := v.masters.At(labelled.Generation)
	if errors.Is(err, keyring.ErrLost) {
		return nil, ErrGone
	} else if err != nil {
		return nil, fmt.Errorf("a payload of %s cannot be read: %w", labelled.ID, err)
	}
	content, err := cipherOf(master, labelled.Salt+secret).Open(nil, nil, sealed, []byte(labelled.header))
	if err != nil {
		return nil, fmt.Errorf("a payload of %s was altered, or sealed with another key", labelled.ID)
	}
	return content, nil
}

// cipherOf returns AES-256-GCM with random nonces. Each entry has its own derived key, so GCM's limit on the messages
// under one key is never reached.
func cipherOf(master keyring.Key, salt string) cipher.AEAD {
	block, _ := aes.NewCipher(master.Derive(salt)) // the length is right
	sealer, _ := cipher.NewGCMWithRandomNonce(block)
	return sealer
}

// scan visits the label of every part.
func (v *Vault) scan(ctx context.Context, visit func(position uint64, labelled *label)) error {
	const batchSize = 1000
	consumer, err := v.stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		AckPolicy: jetstream.AckNonePolicy, HeadersOnly: true, MemoryStorage: true, Replicas: 1, InactiveThreshold: time.Minute,
	})
	if err != nil {
		return err
	}
	defer v.stream.DeleteConsumer(ctx, consumer.CachedInfo().Name) //nolint:errcheck // it would lapse anyway
	for seen := uint64(0); ; {
		info, err := consumer.Info(ctx)
		switch {
		case err != nil:
			return err
		case info.Delivered.Consumer != seen:
			return errors.New("some payloads were lost on their way from NATS")
		case info.NumPending == 0:
			return nil
		}
		batch, err := consumer.FetchNoWait(batchSize)
		if err != nil {
			return err
		}
		for part := range batch.Messages() {
			metadata, metadataErr := part.Metadata()
			labelled, labelErr := readLabel(part.Headers())
			if err := errors.Join(metadataErr, labelErr); err != nil {
				return err
			}
			seen++
			visit(metadata.Sequence.Stream, &labelled.label)
		}
	}
}

// remove deletes a part, if it still exists. Overwriting is slow, because NATS rewrites the part's whole block of up to
// 8 MiB.
func (v *Vault) remove(ctx context.Context, position uint64, overwrite bool) error {
	if err := v.marks.Release(v.Name(), position); err != nil {
		return err
	}
	remove := v.stream.DeleteMsg
	if overwrite {
		remove = v.stream.SecureDeleteMsg
	}
	err := remove(ctx, position)
	if err != nil {
		if _, lookup := v.getPart(ctx, position); errors.Is(lookup, jetstream.ErrMsgNotFound) {
			return nil
		}
	}
	return err
}
