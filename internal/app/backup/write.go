package backup

import (
	"archive/zip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/internal/eventlog/journal"
)

// Write writes a backup. Remit may be running, and neither the server nor the keys are changed. The manifest is written
// last, after the log has been verified, so Open refuses whatever a failed Write has left.
func Write(ctx context.Context, js jetstream.JetStream, paths KeyPaths, to io.Writer) (Summary, error) {
	k, err := readKeys(paths)
	if err != nil {
		return Summary{}, fmt.Errorf("read the keys: %w", err)
	}
	if err := CheckFinished(ctx, js); err != nil {
		return Summary{}, err
	}
	log, err := js.Stream(ctx, journal.Stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return Summary{}, errors.New("there is no log to back up")
	}
	if err != nil {
		return Summary{}, fmt.Errorf("find the log: %w", err)
	}
	if err := journal.KeyringOf(log.CachedInfo().Config).Check(paths.Folder, k.ring); err != nil {
		return Summary{}, err
	}

	w := &writer{archive: zip.NewWriter(to), manifest: manifest{
		Format:  FormatVersion,
		Summary: Summary{TakenAt: time.Now().UTC(), HasRootKey: k.root != nil},
		Streams: map[string]streamInfo{},
		SHA256:  map[string]string{},
	}}
	for _, name := range allStreams {
		if err := w.addStream(ctx, js, name); err != nil {
			return Summary{}, fmt.Errorf("copy the stream %s: %w", name, err)
		}
	}
	w.Commits = w.Streams[journal.Stream].State.LastSeq
	w.Root, err = verifyLog(ctx, js, k.ring, w.Commits)
	if err != nil {
		return Summary{}, err
	}
	if err := w.addKeys(k); err != nil {
		return Summary{}, err
	}
	return w.Summary, w.finish()
}

// writer adds entries to the archive, and builds the manifest as it goes.
type writer struct {
	archive *zip.Writer
	manifest
}

// add creates an entry with what write writes, and records its hash in the manifest.
func (w *writer) add(name string, write func(io.Writer) error) error {
	header := &zip.FileHeader{Name: name, Method: zip.Store, Modified: w.TakenAt}
	header.SetMode(0o600)
	entry, err := w.archive.CreateHeader(header)
	if err != nil {
		return err
	}
	hash := sha256.New()
	err = write(io.MultiWriter(entry, hash))
	w.SHA256[name] = hex.EncodeToString(hash.Sum(nil))
	return err
}

func (w *writer) addStream(ctx context.Context, js jetstream.JetStream, name string) error {
	_, err := js.Stream(ctx, name)
	if name == definitionsStream && errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	return w.add(streamsFolder+name, func(entry io.Writer) (err error) {
		w.Streams[name], err = download(ctx, js.Conn(), name, entry)
		return err
	})
}

func (w *writer) addKeys(k *keySet) error {
	entries := map[string][]byte{}
	for name, content := range k.files {
		entries[keysFolder+name] = content
	}
	if k.root != nil {
		entries[rootKeyEntry] = k.root
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if err := w.add(name, writeBytes(entries[name])); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) finish() error {
	encoded, err := json.Marshal(w.manifest, jsonv1.DefaultOptionsV1(), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	if err := w.add(manifestEntry, writeBytes(encoded)); err != nil {
		return err
	}
	return w.archive.Close()
}

// writeBytes returns a function that writes content, for the functions that take one.
func writeBytes(content []byte) func(io.Writer) error {
	return func(to io.Writer) error {
		_, err := to.Write(content)
		return err
	}
}
